//! What an import reads: the text of a source's file and of its SCRAM challenge, and the records of a fetch.

use super::client::Challenge;
use super::source::{self, Login, Properties};
use crate::pure::record::testing::Batch;
use crate::pure::record::{self, Fetched};
use crate::testing::fuzz::Target;

pub const SOURCES: Target = Target { name: "sources", run: read_text, examples: texts };
pub const COPIES: Target = Target { name: "copies", run: copy, examples: fetches };

/// It leaves out the TLS settings, which would make it open whatever files the input names.
fn read_text(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let is_a_source = Properties::parse(&text).is_ok_and(|mut file| {
        let parts = [source::bootstrap(&mut file).is_ok(), Login::of(&mut file).is_ok()];
        assert!(file.unused().iter().all(|name| name.is_ascii()));
        parts == [true; 2]
    });
    is_a_source || Challenge::parse(&text, "ours").is_some()
}

fn texts() -> Vec<Vec<u8>> {
    let start = "# é \\u0041\r\nbootstrap.servers = SSL://a:1, [::1]\\:2\nsasl.mechanism:PLAIN\n";
    let logins =
        ["sasl.jaas.config=a.B required \\\n username='é' password=\"\\\\\"\";", "sasl.username=a\nsasl.password b"];
    let files = logins.map(|login| format!("{start}{login}"));
    files.into_iter().chain(["r=ourstheirs,s=c2FsdA==,i=4096".into()]).map(String::into_bytes).collect()
}

/// The first byte is the offset that was asked for, and the second the start of an aborted transaction.
fn copy(input: &[u8]) -> bool {
    let [offset, aborted, records @ ..] = input else { return false };
    let (offset, aborted) = (i64::from(*offset), vec![(i64::from(*aborted), 1)]);
    let fetched = Fetched { records: records.to_vec().into(), offset, last_stable_offset: i64::MAX, aborted };
    let copied = record::copy_committed(fetched, offset / 2);
    let mut next = copied.offsets.start;
    assert!(next >= offset / 2);
    for stretch in &copied.stretches {
        let mut run = stretch.pieces.concat();
        assert_eq!((record::verify(&run), run.len()), (Ok(()), stretch.len as usize));
        let sent = run.clone();
        record::assign_offsets(&mut run, next).unwrap();
        for (stored, sent) in record::batches(&run).flatten().zip(record::batches(&sent).flatten()) {
            assert!(stored.is_control() || stored.offsets() == sent.offsets(), "a batch has moved");
        }
        next += i64::from(stretch.offsets);
    }
    assert_eq!(next, copied.offsets.end);
    !copied.stretches.is_empty()
}

fn fetches() -> Vec<Vec<u8>> {
    let sequenced = Some(crate::pure::ids::Sequenced { producer: 1, epoch: 0, first_sequence: 0 });
    let at = |offset: i64, is_transactional| {
        [&offset.to_be_bytes()[..], &Batch { sequenced, is_transactional, ..Batch::of(&[b"a", b"b"]) }.encode()[8..]]
            .concat()
    };
    vec![
        [vec![3, 9], at(2, false), at(7, true), at(9, true), at(300, false)].concat(),
        [vec![0, 0], at(1 << 40, false)].concat(),
    ]
}
