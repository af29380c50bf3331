//! The duties, and how long each may go without a success.

use std::time::Duration;

use crate::pure::limits::{SNAPSHOT_DEADLINE, UNHEALTHY_AFTER};

#[derive(Clone, Copy, Debug)]
pub struct Duty {
    /// As logs, metrics and the API give it.
    pub name: &'static str,
    /// It has stalled once its attempts have failed for this long.
    pub patience: Duration,
    /// It has also stalled once attempts have been under way for this long without a success.
    pub longest_attempt: Duration,
}

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

impl Duty {
    /// Reading the journal. It may include loading a checkpoint, during which the agent's answers are stale.
    pub const FOLLOW: Duty = Duty::new("follow", seconds(5));
    /// An entry is sent again after a timeout of 3 s, so this allows for several tries.
    pub const APPEND: Duty = Duty::new("append", seconds(10));
    pub const HEARTBEAT: Duty = Duty::new("heartbeat", seconds(5));
    /// Asking the database whose turn a job is. No job runs without that.
    pub const LEASES: Duty = Duty::new("leases", seconds(30));
    /// Opening a session on the database. A stall gets the agent restarted, so this waits long enough for a rotated
    /// password to reach the agent's file.
    pub const LOGIN: Duty = Duty::new("login", seconds(30));
    pub const UPLOAD: Duty = Duty::new("upload", UNHEALTHY_AFTER);
    pub const DOWNLOAD: Duty = Duty::new("download", UNHEALTHY_AFTER);
    /// Copying the journal into the bucket. After an outage, one file may have to hold an hour of it.
    ///
    /// Its name and that of `SNAPSHOT` must not change. They also name leases, which agents of every release share.
    pub const BACKUP: Duty = Duty { longest_attempt: seconds(120), ..Duty::new("journal backup", seconds(15)) };
    pub const SNAPSHOT: Duty = Duty { longest_attempt: SNAPSHOT_DEADLINE, ..Duty::new("snapshot", seconds(15)) };
    /// Having the same time as the database.
    pub const CLOCK: Duty = Duty { patience: Duration::ZERO, ..Duty::new("clock", Duration::MAX) };
    /// Having the same ledger as the other agents.
    pub const LEDGER: Duty = Duty { name: "ledger", ..Duty::CLOCK };
    /// Copying from the sources of the imports that are running.
    pub const IMPORT: Duty = Duty::new("import", seconds(10));

    /// All but the jobs.
    pub const ALL: [Duty; 13] = [
        Duty::FOLLOW,
        Duty::APPEND,
        Duty::HEARTBEAT,
        Duty::LEASES,
        Duty::LOGIN,
        Duty::UPLOAD,
        Duty::DOWNLOAD,
        Duty::BACKUP,
        Duty::SNAPSHOT,
        Duty::backlog(Duration::ZERO),
        Duty::CLOCK,
        Duty::LEDGER,
        Duty::IMPORT,
    ];

    const fn new(name: &'static str, patience: Duration) -> Duty {
        Duty { name, patience, longest_attempt: patience }
    }

    /// A job of upkeep. One pass over a large cluster may take many minutes.
    pub fn job(name: &'static str) -> Duty {
        // Purging is the last step of the job that merges.
        let name = if name == "purge" { "merge" } else { name };
        Duty { name, patience: seconds(10), longest_attempt: seconds(900) }
    }

    /// Getting the journal's entries into a checkpoint, by whichever agent. One is due every `interval`.
    pub const fn backlog(interval: Duration) -> Duty {
        Duty::new("backlog", interval.saturating_mul(3).saturating_add(seconds(30)))
    }
}
