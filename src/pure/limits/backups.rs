//! Backups.

use std::time::Duration;

use super::MIB;

/// The journal is backed up this often while it grows. That leaves room, within the 15 s that a restore may lose, for
/// a slow upload or for an agent that dies during one.
pub const BACKUP_JOURNAL_INTERVAL: Duration = Duration::from_secs(5);
/// How often an agent asks whether a backup is due.
pub const BACKUP_CHECK: Duration = Duration::from_secs(1);
/// A jump allows for this much more lost writing than there is any sign of: what came after the last sign, and what
/// old agents took before they noticed a restore.
pub const LOSS_MARGIN: Duration = Duration::from_secs(30);
pub const BACKUP_RETRY: Duration = Duration::from_secs(2);
/// Journal entries that cannot be backed up are kept this long. After that they are trimmed anyway, so that the
/// database does not fill up, and the backup needs a new snapshot.
pub const BACKUP_PATIENCE: Duration = Duration::from_secs(3600);
/// A snapshot holds back vacuum, so it is given up after this long.
pub const SNAPSHOT_DEADLINE: Duration = Duration::from_secs(1800);
/// What is uploaded or downloaded at a time, and so about what a backup has in memory.
pub const BACKUP_PART_BYTES: usize = 8 * MIB;
pub const BACKUP_FRAME_BYTES: usize = MIB;
/// How often an agent checks whether a restored cluster has taken over the bucket, and so how long it may go on
/// acknowledging writes after that. Each check is a HEAD request.
pub const GENERATION_CHECK: Duration = Duration::from_secs(5);
