//! What the actors of a fault run did, one event to a line: `MILLISECONDS ACTOR VERB WORD...`.
//!
//! All append to one file, before they ask and after they hear, so its order is the true one. The time is only for
//! people. Every reader asks for committed records, and a record is known by its key, which is never used twice.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// `TOPIC:INDEX`.
pub type Partition<'a> = &'a str;
pub type Offset = i64;

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// One producer, consumer or connection. Those that succeed each other are named `ROLE.NUMBER`.
    pub actor: &'a str,
    pub deed: Deed<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed<'a> {
    /// A copy names the record that it was made from.
    Send {
        record: &'a str,
        partition: Partition<'a>,
        original: Option<&'a str>,
    },
    Acked {
        record: &'a str,
        offset: Offset,
    },
    /// Acknowledged at no known offset: librdkafka concludes so from the success of a later batch.
    Delivered {
        record: &'a str,
    },
    /// The broker said that the record was surely not written.
    Refused {
        record: &'a str,
    },
    /// The actor's sends belong to a new transaction from here on. Unless it asks to commit that, it is aborted.
    Begin,
    Committing,
    Committed,
    Joins {
        group: &'a str,
    },
    /// The actor reads on from this offset or, if none is given, from its group's.
    Seek {
        partition: Partition<'a>,
        offset: Option<Offset>,
    },
    Read {
        partition: Partition<'a>,
        offset: Offset,
        record: &'a str,
    },
    /// A commit of a group's offset was acknowledged.
    Advanced {
        group: &'a str,
        partition: Partition<'a>,
        offset: Offset,
    },
    /// The answers that follow must show all that was known by now.
    Asks,
    ToldOffset {
        group: &'a str,
        partition: Partition<'a>,
        offset: Offset,
    },
    ToldEnd {
        partition: Partition<'a>,
        offset: Offset,
    },
    /// Since it asked, the actor has read every partition from start to end, and every group's offsets.
    Swept,
    /// No fault is in force, until the next storm.
    Calm,
    /// During this calm, a role must write to the partition, or a group must read what is written to it.
    Awaits {
        who: &'a str,
        partition: Partition<'a>,
    },
    Storm,
    /// A watcher tried some work on its agent, at this second of its watch.
    Sees {
        work: &'a str,
        /// The work was not done, and the agent called itself ready with nothing stalled.
        is_silently_stuck: bool,
        second: i64,
    },
    /// Something that no fault excuses, such as an agent's panic.
    Failed(&'a str),
    Note(&'a str),
}

impl<'a> Event<'a> {
    pub fn role(&self) -> &'a str {
        self.actor.split('.').next().unwrap_or_default()
    }
}

/// An unfinished last line is left out.
pub fn parse(text: &str) -> Vec<Event<'_>> {
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    lines.map(|line| parse_line(line).unwrap_or_else(|| panic!("not an event: {line}"))).collect()
}

fn parse_line(line: &str) -> Option<Event<'_>> {
    let mut parts = line.splitn(4, ' ').skip(1);
    let (actor, verb, rest) = (parts.next()?, parts.next()?, parts.next().unwrap_or_default());
    let words: Vec<_> = rest.split_terminator(' ').collect();
    let number = |word: &str| word.parse().ok();
    let deed = match (verb, &words[..]) {
        ("send", &[record, partition]) => Deed::Send { record, partition, original: None },
        ("send", &[record, partition, original]) => Deed::Send { record, partition, original: Some(original) },
        ("acked", &[record, offset]) => Deed::Acked { record, offset: number(offset)? },
        ("delivered", &[record]) => Deed::Delivered { record },
        ("refused", &[record]) => Deed::Refused { record },
        ("begin", []) => Deed::Begin,
        ("committing", []) => Deed::Committing,
        ("committed", []) => Deed::Committed,
        ("joins", &[group]) => Deed::Joins { group },
        ("seek", &[partition]) => Deed::Seek { partition, offset: None },
        ("seek", &[partition, offset]) => Deed::Seek { partition, offset: Some(number(offset)?) },
        ("read", &[partition, offset, record]) => Deed::Read { partition, offset: number(offset)?, record },
        ("advanced", &[group, partition, offset]) => Deed::Advanced { group, partition, offset: number(offset)? },
        ("asks", []) => Deed::Asks,
        ("told-offset", &[group, partition, offset]) => Deed::ToldOffset { group, partition, offset: number(offset)? },
        ("told-end", &[partition, offset]) => Deed::ToldEnd { partition, offset: number(offset)? },
        ("swept", []) => Deed::Swept,
        ("calm", []) => Deed::Calm,
        ("awaits", &[who, partition]) => Deed::Awaits { who, partition },
        ("storm", []) => Deed::Storm,
        ("sees", &[work, state @ ("done" | "loud" | "silent"), second]) => {
            Deed::Sees { work, is_silently_stuck: state == "silent", second: number(second)? }
        }
        ("failed", _) => Deed::Failed(rest),
        ("note", _) => Deed::Note(rest),
        _ => return None,
    };
    Some(Event { actor, deed })
}

pub struct History {
    path: PathBuf,
    file: File,
}

impl History {
    pub fn create(folder: &Path) -> Self {
        let path = folder.join("history.txt");
        Self { file: File::options().append(true).create_new(true).open(&path).unwrap(), path }
    }

    pub fn appender(&self) -> File {
        File::options().append(true).open(&self.path).unwrap()
    }

    pub fn say(&self, actor: &str, deed: impl Display) {
        (&self.file).write_all(line(actor, deed).as_bytes()).unwrap();
    }

    /// Says something, and gives the place of its line.
    pub fn mark(&self, actor: &str, deed: impl Display) -> u64 {
        let (mut file, line) = (self.appender(), line(actor, deed));
        file.write_all(line.as_bytes()).unwrap();
        file.stream_position().unwrap() - line.len() as u64
    }

    pub fn since(&self, place: u64) -> String {
        let (mut file, mut bytes) = (File::open(&self.path).unwrap(), Vec::new());
        file.seek(SeekFrom::Start(place)).and_then(|_| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn line(actor: &str, deed: impl Display) -> String {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    format!("{time} {actor} {}\n", deed.to_string().replace('\n', " "))
}
