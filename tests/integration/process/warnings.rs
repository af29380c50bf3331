use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{Dev, eventually};

#[test]
fn a_flood_of_bad_connections_is_counted_and_hides_no_other_warning() {
    const FLOOD: u64 = 500;
    let agent = Dev::new().start();
    for _ in 0..FLOOD {
        let mut connection = TcpStream::connect(agent.kafka).unwrap();
        connection.write_all(&[0xff; 64]).unwrap();
        _ = connection.read(&mut [0]);
    }
    let mut foreign = TcpStream::connect(agent.http).unwrap();
    foreign.write_all(b"GET /metrics HTTP/1.0\r\nHost: other.example\r\n\r\n").unwrap();

    let is_about_it = |text: &serde_json::Value| text.as_str().is_some_and(|it| it.starts_with("closing a connection"));
    let written = || agent.events().iter().filter(|event| is_about_it(&event["message"])).count() as u64;
    let counts = || {
        let events = agent.events().into_iter().filter(|event| is_about_it(&event["like"]));
        Vec::from_iter(events.map(|event| event["count"].as_u64().unwrap()))
    };
    eventually("every connection is logged or counted", || written() + counts().iter().sum::<u64>() == FLOOD);
    // The first and the last period may have had no more than their ten lines.
    assert!(written() <= 10 * (counts().len() as u64 + 2), "{}", agent.log());
    assert!(agent.events().iter().any(|event| event["host"] == "other.example"), "{}", agent.log());
}
