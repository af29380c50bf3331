//! How far the backup has come, and which objects it still needs.

use sqlx::{Row, query, query_scalar};

use super::pool::Session;
use super::{Postgres, journal, statements};
use crate::io::metastore::{Page, Result};
use crate::pure::ids::{EntryNumber, Timestamp};
use crate::pure::ledger::Position;
use crate::pure::limits::{DATABASE_BULK_TIMEOUT as BULK, DATABASE_TIMEOUT as QUICK, SNAPSHOT_DEADLINE};
use crate::pure::object::ObjectId;

#[derive(Debug)]
pub struct BackupStatus {
    /// The database's time, read after `head`'s entry was appended.
    pub now: Timestamp,
    pub head: EntryNumber,
    /// The last entry that is backed up. `None` if there is none, or the journal no longer holds it, so that the backup
    /// must start over.
    pub cursor: Option<Position>,
    /// When the cursor last advanced.
    pub saved: Timestamp,
    pub oldest_unsaved: Option<Timestamp>,
    /// When the cursor last started over, which left a gap in the saved entries. Only a snapshot from after this time
    /// can be joined to the entries saved since.
    restarted: Timestamp,
    /// When the snapshot that is being copied began.
    pub pinned: Option<Timestamp>,
    pub snapshot_time: Timestamp,
    pub snapshot_head: EntryNumber,
}

impl BackupStatus {
    pub fn has_unsaved_entries(&self) -> bool {
        self.head > self.cursor.map_or(0, |cursor| cursor.number)
    }

    pub fn lacks_snapshot(&self) -> bool {
        self.cursor.is_some() && self.snapshot_time <= self.restarted
    }
}

impl Postgres {
    pub async fn backup_status(&self) -> Result<BackupStatus> {
        let status = query(
            "SELECT backup.*, now_ms() AS now, head.number AS head,
                EXISTS (SELECT FROM journal WHERE (number, stamp) = (through, backup.stamp)) AS is_anchored,
                (SELECT time FROM journal WHERE number > coalesce(through, 0) ORDER BY number LIMIT 1) AS oldest
            FROM backup, head",
        );
        let row = self.chores.run(QUICK, async |mut db| status.fetch_one(&mut *db).await).await?;
        let time = |column| row.try_get(column).map(Timestamp);
        let optional_time = |column| row.try_get::<Option<i64>, _>(column).map(|time| time.map(Timestamp));
        let cursor =
            || Ok::<_, sqlx::Error>(Position { number: row.try_get("through")?, stamp: row.try_get("stamp")? });
        let now = time("now")?;
        Ok(BackupStatus {
            now,
            head: row.try_get("head")?,
            cursor: row.try_get::<bool, _>("is_anchored")?.then(cursor).transpose()?,
            saved: time("saved")?,
            oldest_unsaved: optional_time("oldest")?,
            restarted: time("restarted")?,
            // An agent that died while taking a snapshot leaves its pin behind. The pin stops counting at twice the
            // snapshot's deadline, by when its last upload has surely ended.
            pinned: optional_time("pinned")?.filter(|pinned| now.since(*pinned) < 2 * SNAPSHOT_DEADLINE),
            snapshot_time: time("snapshot_time")?,
            snapshot_head: row.try_get("snapshot_head")?,
        })
    }

    /// Starts the backup over at the newest entry. Trimming then keeps the later entries until they are saved.
    pub async fn restart_backup_cursor(&self) -> Result<()> {
        self.update(query(
            "UPDATE backup SET (through, stamp) = (SELECT number, stamp FROM journal JOIN head USING (number)),
                restarted = now_ms()",
        ))
        .await
    }

    pub async fn advance_backup_cursor(&self, from: Position, to: Position) -> Result<()> {
        let advance = query("UPDATE backup SET through = $1, stamp = $2, saved = now_ms() WHERE through = $3");
        self.update(advance.bind(to.number).bind(to.stamp).bind(from.number)).await
    }

    pub async fn drop_backup_cursor(&self) -> Result<()> {
        self.update(query("UPDATE backup SET through = NULL WHERE through IS NOT NULL")).await
    }

    pub async fn backup_page(&self, after: Position) -> Result<Page> {
        journal::page(&self.chores.run(BULK, async |mut db| journal::read(after).fetch_one(&mut *db).await).await?)
    }

    /// Keeps upkeep from deleting any object that becomes unused from now on, and gives that time. It takes the lock
    /// that index rewrites take. So a rewrite either commits before the pin, and the snapshot that follows has its new
    /// objects, or it is dated after the pin, and its old objects are kept.
    pub async fn pin_objects(&self) -> Result<Timestamp> {
        let pin = async |mut db: Session| {
            let mut transaction = statements::begin_locked(&mut db).await?;
            let pin = query_scalar("UPDATE backup SET pinned = now_ms() RETURNING pinned");
            let pinned = pin.fetch_one(&mut *transaction).await?;
            transaction.commit().await.map(|()| Timestamp(pinned))
        };
        self.upkeep.run(BULK, pin).await
    }

    /// Records a finished snapshot, and drops its pin from the database. The time in the snapshot's name in the bucket
    /// protects the same objects from now on.
    pub async fn note_snapshot(&self, pinned: Timestamp, head: EntryNumber) -> Result<()> {
        let note = query("UPDATE backup SET pinned = nullif(pinned, $1), snapshot_time = $1, snapshot_head = $2");
        self.update(note.bind(pinned.0).bind(head)).await
    }

    pub async fn has_unused_since(&self, time: Timestamp) -> Result<bool> {
        let any = query_scalar("SELECT EXISTS (SELECT FROM objects WHERE used = 0 AND since >= $1)").bind(time.0);
        self.upkeep.run(BULK, async |mut db| any.fetch_one(&mut *db).await).await
    }

    pub async fn unused_before(&self, objects: &[ObjectId], time: Timestamp) -> Result<Vec<ObjectId>> {
        let keys = query_scalar("SELECT key FROM objects WHERE key = ANY ($1) AND used = 0 AND since < $2");
        let keys = keys.bind(Vec::from_iter(objects.iter().map(|object| object.key()))).bind(time.0);
        let keys: Vec<String> = self.upkeep.run(BULK, async |mut db| keys.fetch_all(&mut *db).await).await?;
        Ok(keys.iter().filter_map(|key| ObjectId::parse(key)).collect())
    }

    async fn update(&self, update: journal::Query) -> Result<()> {
        self.chores.run(QUICK, async |mut db| update.execute(&mut *db).await.map(drop)).await
    }
}
