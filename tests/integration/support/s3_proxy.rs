//! A [`Proxy`] that also reads S3 requests, to count them without trusting the agent's metrics.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use super::{PATIENCE, Proxy};

pub struct S3Proxy {
    proxy: Proxy,
    seen: Arc<Mutex<Seen>>,
}

/// Given the head of a request, it may give the status, code and message of a refusal.
type Rule = Box<dyn FnMut(&str) -> Option<(u16, &'static str, &'static str)> + Send>;

#[derive(Default)]
struct Seen {
    rule: Option<Rule>,
    requests: Vec<String>,
    next_put_delay: Option<Duration>,
    stalls_next_object: bool,
    stalled_put: Option<String>,
    refused: Option<[&'static str; 2]>,
    denied: Option<&'static str>,
    ignores_conditions: bool,
}

impl S3Proxy {
    pub fn to(server: SocketAddr) -> Self {
        let seen = Arc::<Mutex<Seen>>::default();
        let shared = seen.clone();
        let proxy = Proxy::forwarding(
            vec![server],
            Arc::new(move |client, server| forward(&mut BufReader::new(client), server, &shared)),
        );
        Self { proxy, seen }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request so far, as `METHOD /bucket/key?query`.
    pub fn requests(&self) -> Vec<String> {
        self.seen.lock().unwrap().requests.clone()
    }

    pub fn puts(&self) -> usize {
        self.count("PUT ")
    }

    /// Listings count too.
    pub fn gets(&self) -> usize {
        self.count("GET ")
    }

    /// Holds the next PUT back for this long. Other connections go on.
    pub fn delay_next_put(&self, delay: Duration) {
        self.seen.lock().unwrap().next_put_delay = Some(delay);
    }

    /// Holds back the next PUT and every repeat of it, so that this object alone fails.
    pub fn stall_next_object(&self) {
        self.seen.lock().unwrap().stalls_next_object = true;
    }

    /// Answers 503 to the requests that hold both these texts, such as a method and part of a key.
    pub fn slow_down(&self, texts: Option<[&'static str; 2]>) {
        self.seen.lock().unwrap().refused = texts;
    }

    /// Answers 403 to every request with this method.
    pub fn deny(&self, method: Option<&'static str>) {
        self.seen.lock().unwrap().denied = method;
    }

    /// Answers that every conditional PUT has succeeded, as a server does that knows no conditions.
    pub fn ignore_conditions(&self) {
        self.seen.lock().unwrap().ignores_conditions = true;
    }

    /// Refuses the requests that `rule` picks, to play a server with other limits than MinIO's.
    pub fn refuse_by(&self, rule: impl FnMut(&str) -> Option<(u16, &'static str, &'static str)> + Send + 'static) {
        self.seen.lock().unwrap().rule = Some(Box::new(rule));
    }

    fn count(&self, method: &str) -> usize {
        self.requests().iter().filter(|request| request.starts_with(method)).count()
    }
}

impl Deref for S3Proxy {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        &self.proxy
    }
}

impl Seen {
    /// Notes a request, and says how long to hold it back.
    fn note(&mut self, request: &str) -> Duration {
        self.requests.push(request.into());
        if request.starts_with("PUT ") && std::mem::take(&mut self.stalls_next_object) {
            self.stalled_put = Some(request.into());
        }
        if self.stalled_put.as_deref() == Some(request) {
            return PATIENCE;
        }
        self.next_put_delay.take_if(|_| request.starts_with("PUT ")).unwrap_or_default()
    }
}

fn forward(client: &mut BufReader<&TcpStream>, server: &mut dyn Write, seen: &Mutex<Seen>) -> io::Result<()> {
    loop {
        let head = read_through(client, "\r\n\r\n")?;
        let delay = seen.lock().unwrap().note(head.split(" HTTP/").next().unwrap_or_default());
        sleep(delay);
        let refusal = seen.lock().unwrap().rule.as_mut().and_then(|rule| rule(&head));
        if let Some((status, code, message)) = refusal {
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            io::copy(&mut client.take(length.unwrap_or(0)), &mut io::sink())?;
            let document = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
            let body = if head.starts_with("HEAD ") { "" } else { &document };
            let answer = format!("HTTP/1.1 {status} Refused\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            client.get_mut().write_all(answer.as_bytes())?;
            continue;
        }
        let line = head.lines().next().unwrap_or_default();
        let is_refused = seen.lock().unwrap().refused.is_some_and(|texts| texts.iter().all(|text| line.contains(text)));
        let is_waved_through = seen.lock().unwrap().ignores_conditions && head.contains("if-none-match: *");
        let answer = is_refused.then_some("503 Slow Down").or(is_waved_through.then_some("200 OK\r\netag: \"0\""));
        let is_denied = seen.lock().unwrap().denied.is_some_and(|method| line.starts_with(method));
        let answer = is_denied.then_some("403 Forbidden").or(answer);
        let server: &mut dyn Write = if answer.is_some() { &mut io::sink() } else { &mut *server };
        server.write_all(head.as_bytes())?;

        let head = head.to_ascii_lowercase();
        let header = |name| head.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        if header("transfer-encoding:") == Some("chunked") {
            forward_chunks(client, server)?;
        } else if let Some(length) = header("content-length:") {
            io::copy(&mut client.take(length.parse().map_err(io::Error::other)?), server)?;
        }
        if let Some(answer) = answer {
            client.get_mut().write_all(format!("HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n").as_bytes())?;
        }
    }
}

fn forward_chunks(client: &mut impl BufRead, server: &mut dyn Write) -> io::Result<()> {
    loop {
        let line = read_through(client, "\r\n")?;
        server.write_all(line.as_bytes())?;
        let length = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        io::copy(&mut client.take(length + 2), server)?;
        if length == 0 {
            return Ok(());
        }
    }
}

fn read_through(client: &mut impl BufRead, end: &str) -> io::Result<String> {
    let mut text = String::new();
    while !text.ends_with(end) {
        if client.read_line(&mut text)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(text)
}
