//! Each connection's path as its load changes, and what waits for what on the way into the journal.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{TOPIC, through, with_topic, without_upkeep};
use crate::support::{Agent, Batch, Client, Cluster, Dev, Launch, PATIENCE, eventually};

const KIB: usize = 1024;

/// What the list of clients says of a connection, as `inline light`.
pub fn path_of(agent: &Agent, client: &Client) -> String {
    let listed: Value = serde_json::from_str(&agent.get("/virga/v1/clients").1).unwrap();
    let found = listed["clients"].as_array().unwrap().iter().find(|it| it["client_id"] == client.client_id).unwrap();
    ["name", "reason"].map(|field| found["path"][field].as_str().unwrap()).join(" ")
}

fn requests(agent: &Agent, reason: &str) -> f64 {
    agent.metric("virga_path_requests_total", &[("reason", reason)])
}

fn with_budget(cluster: &Cluster, kibibytes: usize) -> Launch {
    without_upkeep(cluster).with_default_latency().flag("--low-latency-budget", format!("{kibibytes}KiB"))
}

/// An idempotent producer, so that the ledger itself would refuse a batch that came out of turn.
struct Writer {
    client: Client,
    partition: i32,
    producer: i64,
    written: i32,
}

impl Writer {
    fn new(agent: &Agent, name: &str, partition: i32) -> Writer {
        let mut client = agent.client().named(name);
        Writer { producer: client.init_producer(), client, partition, written: 0 }
    }

    /// Sends a record of each size without waiting, and checks that they get the next offsets.
    #[track_caller]
    fn write(&mut self, sizes: &[usize]) {
        let send = |(sequence, size): (i32, &usize)| {
            let batch = Batch::of([vec![7; *size]]).producer(self.producer, 0, sequence);
            self.client.start_produce(TOPIC, self.partition, batch)
        };
        for write in Vec::from_iter((self.written..).zip(sizes).map(send)) {
            assert_eq!(self.client.finish_produce(write), Ok(self.written.into()));
            self.written += 1;
        }
    }

    /// Goes on writing until its connection takes `path`.
    #[track_caller]
    fn write_until(&mut self, sizes: &[usize], agent: &Agent, path: &str) {
        eventually(path, || {
            self.write(sizes);
            path_of(agent, &self.client) == path
        });
    }
}

#[test]
fn a_connection_keeps_its_order_across_every_switch() {
    let agent = Dev::new().launch().with_default_latency().flag("--upkeep-interval", "100ms").start();
    agent.client().create_topic_with(TOPIC, 1, &[("max.message.bytes", "3000000")]);
    let mut writer = Writer::new(&agent, "mixed", 0);
    let sizes = Vec::from_iter((0..40).map(|place| if place == 20 { 2100 * KIB } else { place }));
    for _ in 0..2 {
        writer.write(&sizes);
        assert_eq!(path_of(&agent, &writer.client).split(' ').next(), Some("object"));
        writer.write_until(&[1; 5], &agent, "inline light");
    }
    assert_eq!(["object", "inline"].map(|to| agent.metric("virga_path_switches_total", &[("path", to)])), [2.0; 2]);
    assert_eq!(writer.client.fetch_values(TOPIC, 0).len(), writer.written as usize);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_small_window_is_paced_a_large_one_leaves_and_a_light_one_notices_neither() {
    let (cluster, began) = (Cluster::new(), Instant::now());
    let agent = with_budget(&cluster, 16).flag("--put-budget", 1).start();
    with_topic(&agent, 2);
    let (mut busy, mut light) = (Writer::new(&agent, "busy", 0), Writer::new(&agent, "light", 1));
    busy.write(&[50 * KIB; 3]);
    assert_eq!(path_of(&agent, &busy.client), "inline burst");
    busy.write_until(&[4 * KIB; 2], &agent, "inline paced");
    for _ in 0..5 {
        busy.write(&[4 * KIB; 2]);
        light.write(&[10]);
        assert_eq!(path_of(&agent, &light.client), "inline light");
    }
    let allowed = (16 * KIB) as f64 * (15.0 + 1.0 + began.elapsed().as_secs_f64());
    let bytes = |path| agent.metric("virga_path_bytes_total", &[("path", path)]);
    assert!(bytes("inline") <= allowed && bytes("object") == 0.0, "{} and {}", bytes("inline"), bytes("object"));

    // The first of these are held back, and go into the object along with the rest.
    busy.write(&[4 * KIB; 100]);
    light.write(&[10]);
    assert_eq!([&busy, &light].map(|it| path_of(&agent, &it.client)), ["object heavy", "inline light"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn agents_share_the_budget_and_its_savings() {
    let cluster = Cluster::new();
    let [first, second] = [(); 2].map(|()| with_budget(&cluster, 16).flag("--put-budget", 1).start());
    with_topic(&first, 2);
    let (began, is_over) = (Instant::now(), &AtomicBool::new(false));
    thread::scope(|scope| {
        // They write without a pause, since the savings would grow back while this thread waits for the metrics.
        let keep_writing = |mut writer: Writer| {
            scope.spawn(move || {
                while !is_over.load(Relaxed) && began.elapsed() < 2 * PATIENCE {
                    writer.write(&[2 * KIB; 2]);
                }
            });
        };
        keep_writing(Writer::new(&first, "one", 0));
        eventually("the second knows that the savings are spent", || {
            second.metric("virga_inline_saved_bytes", &[]) < (48 * KIB) as f64
        });
        keep_writing(Writer::new(&second, "other", 1));
        eventually("each has at most half of the budget", || {
            [&first, &second].iter().all(|agent| agent.metric("virga_inline_share_bytes", &[]) <= (8 * KIB) as f64)
        });
        is_over.store(true, Relaxed);
    });
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_object_is_sealed_early_while_puts_are_saved() {
    let (cluster, began) = (Cluster::new(), Instant::now());
    let agent = without_upkeep(&cluster).flag("--put-budget", 1).start();
    with_topic(&agent, 1);
    let mut writer = Writer::new(&agent, "waiting", 0);
    eventually("an object is sealed early", || {
        sleep(Duration::from_secs(3));
        (0..5).for_each(|_| writer.write(&[1]));
        agent.metric("virga_early_seals_total", &[]) > 0.0
    });
    assert!(writer.written as u64 <= 1 + began.elapsed().as_secs(), "{} objects", writer.written);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_slow_upload_holds_up_only_the_connections_in_it() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, without_upkeep(&cluster)).start();
    let mut stuck = with_topic(&agent, 1);
    let stall = |client: &mut Client, value| {
        let puts = s3.puts();
        let write = client.start_produce(TOPIC, 0, Batch::of([value]));
        eventually("its object is on its way", || s3.puts() > puts);
        write
    };
    s3.stall_next_object();
    let _first = stall(&mut stuck, "first");
    let _second = stall(&mut stuck, "second");
    sleep(Duration::from_millis(500));
    assert_eq!(agent.client().produce(TOPIC, 0, Batch::of(["other"])), Ok(0));
    assert!(stuck.is_silent_for(Duration::from_millis(100)), "the other connection did not wait for the deadline");
    assert_eq!(agent.client().fetch_values(TOPIC, 0), ["other"]);
}

/// Makes every append take 1.5 s, and starts one.
fn slow_down_appends(cluster: &Cluster, agent: &Agent) -> Client {
    cluster.sql(
        "CREATE OR REPLACE FUNCTION public.dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep(1.5);
            RETURN NEW;
        END $$;
        CREATE OR REPLACE TRIGGER dawdle BEFORE INSERT ON virga.journal FOR EACH ROW EXECUTE FUNCTION public.dawdle()",
    );
    let (mut client, before) = (agent.client(), requests(agent, "light"));
    _ = client.start_produce(TOPIC, 0, Batch::of(["first"]));
    eventually("the first write is on its way", || requests(agent, "light") > before);
    client
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn inline_batches_and_objects_share_an_entry() {
    let cluster = Cluster::new();
    let agent = without_upkeep(&cluster).with_default_latency().start();
    with_topic(&agent, 1).create_topic_with("normal", 1, &[("virga.latency", "normal")]);
    let entries = || cluster.number("SELECT count(DISTINCT body) FROM virga.journal");
    // They share one only if both become ready during the append before, which a busy machine may miss.
    eventually("three writes take two entries", || {
        let (before, _first) = (entries(), slow_down_appends(&cluster, &agent));
        let mut clients = [(); 2].map(|()| agent.client());
        let writes = [0, 1].map(|it| clients[it].start_produce([TOPIC, "normal"][it], 0, Batch::of(["a"])));
        clients.iter_mut().zip(writes).for_each(|(client, write)| _ = client.finish_produce(write).unwrap());
        entries() - before == 2
    });
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn what_a_slow_database_has_no_room_for_goes_into_objects() {
    let cluster = Cluster::new();
    let agent = without_upkeep(&cluster).with_default_latency().start();
    with_topic(&agent, 2);
    let batch = Batch::of([vec![7; 900 * KIB]]).encode();
    let _first = slow_down_appends(&cluster, &agent);
    let mut clients = [(); 8].map(|()| agent.client());
    let writes = clients.each_mut().map(|client| client.start_produce(TOPIC, 1, batch.clone()));
    let mut light = agent.client().named("light");
    light.produce(TOPIC, 0, Batch::of(["small"])).unwrap();
    assert_eq!(path_of(&agent, &light), "inline light");
    let mut offsets =
        Vec::from_iter(clients.iter_mut().zip(writes).map(|(it, write)| it.finish_produce(write).unwrap()));
    offsets.sort();
    assert_eq!(offsets, Vec::from_iter(0..8));
    assert!(requests(&agent, "database_slow") >= 2.0);
}
