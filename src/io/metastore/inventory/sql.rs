//! The inventory's queries that read the same in both dialects.

pub const BEGIN_TURN: &str = "INSERT INTO turns VALUES ($1, $2, (SELECT now FROM clock))
    ON CONFLICT (job) DO UPDATE SET holder = $2, began = excluded.began WHERE CASE
        WHEN turns.holder IS NULL THEN turns.began <= excluded.began - $4
        ELSE turns.holder = $2
            OR NOT EXISTS (SELECT 1 FROM agents WHERE incarnation = turns.holder AND seen > excluded.began - $3)
    END";
pub const END_TURN: &str = "UPDATE turns SET holder = NULL WHERE job = $1 AND holder = $2";
pub const LOCK: &str = "UPDATE checkpoint SET through = through";
pub const CHECKPOINT_TIME: &str = "SELECT time FROM journal WHERE number = (SELECT through FROM checkpoint)";
/// The deadline is compared with the journal's time as well as the clock. Orphans are judged by the journal's time,
/// so if the clock stepped back, it alone could let in a segment that the sweep has already booked.
pub const MAY_SWAP: &str = "SELECT EXISTS (SELECT 1 FROM journal WHERE number = $1 AND stamp = $2)
    AND (SELECT now FROM clock) <= $3 AND (SELECT time FROM journal ORDER BY number DESC LIMIT 1) <= $3";
pub const DUE_STAGES: &str = "SELECT DISTINCT due, level FROM extents
    WHERE due <= (SELECT now FROM clock) - $1 AND due + $1 * level <= (SELECT now FROM clock) ORDER BY due, level";
pub const OF_STAGE: &str = "SELECT topic, partition, min(end_offset), max(end_offset),
        CAST(sum(bytes) AS bigint), CAST(sum(length(packed) + 100) AS bigint)
    FROM extents WHERE due = $1 AND level = $2 GROUP BY topic, partition ORDER BY topic, partition";
pub const OF_TAG: &str = "SELECT topic, partition, min(end_offset), max(end_offset),
        CAST(sum(bytes) AS bigint), CAST(sum(length(packed) + 100) AS bigint)
    FROM extents WHERE segment = $1 GROUP BY topic, partition ORDER BY topic, partition";
pub const ROWS_OF_STAGE: &str = "SELECT topic, partition, due, level, packed FROM extents
    WHERE due = $1 AND level = $2 AND (topic, partition) >= ($3, $4) AND (topic, partition) <= ($5, $6)
    ORDER BY topic, partition, end_offset";
pub const ROWS_OF_TAG: &str = "SELECT topic, partition, due, level, packed FROM extents
    WHERE segment = $1 AND (topic, partition) >= ($2, $3) AND (topic, partition) <= ($4, $5)
    ORDER BY topic, partition, end_offset";
pub const HAS_ENTRY: &str = "SELECT EXISTS (SELECT 1 FROM journal WHERE number = $1 AND stamp = $2)";
pub const NOTE_COPIES: &str = "INSERT INTO copies VALUES ($1, $2)";
pub const COPIES: &str = "SELECT through, packed FROM copies WHERE through > $1 ORDER BY through LIMIT $2";
pub const UNANNOUNCED: &str = "SELECT topic, partition, revision, shed FROM partitions WHERE announced < revision";
pub const CUTOFFS: &str = "SELECT topic, partition, cutoff FROM partitions WHERE cutoff IS NOT NULL";
pub const OBJECTS: &str = "SELECT key FROM objects WHERE (used < size OR used = 0) AND (used = 0) = $1
    AND since <= (SELECT now FROM clock) - $2 AND key > $3 ORDER BY key LIMIT $4";
pub const RAISE_MARK: &str = "UPDATE cluster SET mark = mark + 1 WHERE mark >= $1 RETURNING mark";
