//! The database: access, writes, latency, snapshots and standbys.

use std::time::Duration;

use super::median;
use crate::io::metastore::{Examination, OldestSnapshot, Standby};
use crate::pure::limits::SLOW_DATABASE;
use crate::services::doctor::finding::{Check, Finding};

const OLDEST_VERSION: i32 = 14;

pub fn access(Examination { host, major_version, user, has_privileges, fsync, .. }: &Examination) -> Finding {
    let server = format!("PostgreSQL {major_version} at {host}");
    if *major_version < OLDEST_VERSION {
        Check::Database.failed(format!("{server} is too old"), format!("upgrade to {OLDEST_VERSION} or later"))
    } else if !has_privileges {
        Check::Database.failed(
            format!("{server} does not let {user} create or use Virga's tables"),
            "make this user the owner of Virga's schema and its tables or, before the first start, grant it CREATE on the database",
        )
    } else if !fsync {
        Check::Database.warning(
            format!("{server} runs with fsync off, so a power cut can lose acknowledged records"),
            "set fsync = on",
        )
    } else {
        Check::Database.ok(format!("{server} takes writes from {user}"))
    }
}

pub fn checkpoint(examined: &Examination) -> Finding {
    match &examined.writes {
        None if !examined.has_privileges => Check::Checkpoint.after(Check::Database),
        None => Check::Checkpoint.unchecked("there are no tables yet", "run this again once an agent has started"),
        Some(Ok(())) => Check::Checkpoint.ok("a checkpoint's writes work, and every table takes updates and deletions"),
        Some(Err(error)) => Check::Checkpoint.failed(
            format!("a write that agents make is refused: {error}"),
            "take away the trigger, policy or lock, or the publication's column list or row filter, that this names. If the tables are of an older release, start an agent of this one, which upgrades them",
        ),
    }
}

pub fn old_snapshot(oldest: Option<&OldestSnapshot>) -> Finding {
    match oldest.filter(|oldest| oldest.is_old()) {
        None => Check::OldSnapshot.ok("no old snapshot keeps PostgreSQL from cleaning up"),
        Some(old) => Check::OldSnapshot.warning(
            format!("{old}, so Virga's tables grow and their queries slow down"),
            "let it finish, or end it: a session with pg_terminate_backend. Dump from a standby without hot_standby_feedback",
        ),
    }
}

pub fn latency(round_trips: &[Duration]) -> Finding {
    let usual = median(round_trips);
    let message = format!("a round trip takes {usual:.1?}");
    if usual <= SLOW_DATABASE {
        return Check::DatabaseLatency.ok(message);
    }
    Check::DatabaseLatency.warning(
        format!("{message}, which every produce and most fetches wait for"),
        "run the agents in the database's region, and check its load and any pooler's",
    )
}

/// `names` is `synchronous_standby_names`, and `hosts` how many `--metadata` lists.
pub fn standby(names: &str, standbys: &[Standby], hosts: usize) -> Finding {
    const MAKE_SYNCHRONOUS: &str = "name it in synchronous_standby_names, or never fail over to it";
    let those = |is_synchronous| {
        let matching = standbys.iter().filter(|standby| standby.is_synchronous == is_synchronous);
        Vec::from_iter(matching.map(|standby| standby.name.as_str()))
    };
    let (synchronous, lagging, hidden) = (those(Some(true)), those(Some(false)), those(None));
    let needed = standbys_needed(names);
    if synchronous.len() + hidden.len() < needed {
        Check::Standby.failed(
            format!("commits wait for {needed} of the standbys in synchronous_standby_names ({names}), and fewer are connected, so every write hangs"),
            "start the standby, with an application_name that the setting matches, or clear the setting",
        )
    } else if needed == 0 && hosts > 1 {
        Check::Standby.failed(
            "--metadata lists hosts to fail over to, but commits wait for no standby, so a failover can lose acknowledged records",
            "set synchronous_standby_names, or list only the primary",
        )
    } else if standbys.is_empty() {
        Check::Standby.warning(
            "no standby is connected, so losing this server means a restore, which loses the newest records",
            "add a synchronous standby, unless your provider replicates the server's disks",
        )
    } else if needed > 0 && !hidden.is_empty() {
        Check::Standby.unchecked(
            format!("this user may not see whether these standbys are synchronous: {}", hidden.join(", ")),
            "grant it pg_read_all_stats",
        )
    } else if synchronous.len() < standbys.len() {
        let names = [lagging, hidden].concat().join(", ");
        Check::Standby.warning(
            format!("a standby is not synchronous, so it may lack acknowledged records: {names}"),
            MAKE_SYNCHRONOUS,
        )
    } else if needed < synchronous.len() {
        let names = synchronous.join(", ");
        Check::Standby
            .ok(format!("commits wait for any {needed} of {names}, so promote the one that is furthest ahead"))
    } else {
        Check::Standby.ok(format!("commits wait for {}", synchronous.join(", ")))
    }
}

/// The setting is `[FIRST | ANY] COUNT (NAME, ...)`, or a bare list of which one is needed.
fn standbys_needed(names: &str) -> usize {
    let count = names.split_once('(').and_then(|(before, _)| before.split_whitespace().last()?.parse().ok());
    count.unwrap_or(usize::from(!names.trim().is_empty()))
}
