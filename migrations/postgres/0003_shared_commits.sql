-- Appends share their wait for the disk and the standby, and no row is updated for each append or heartbeat.
-- Agents of the first release go on using `append_entry`, `read_journal`, `head` and `agents` as they did.

-- Appends queue behind a lock that is waited for, so this gives up soon. The agent tries again after a pause.
SET LOCAL lock_timeout = '200ms';
LOCK head, journal IN ACCESS EXCLUSIVE MODE;

ALTER TABLE journal
    -- Its writer has not yet made it durable. It counts once it, or any later entry, is no longer pending.
    ADD pending boolean NOT NULL DEFAULT false,
    -- Inline batches, which only some agents read. Null before format 2.
    ADD attachment bytea;
-- Uncompressed, so that one batch can be read without the rest.
ALTER TABLE journal ALTER attachment SET STORAGE EXTERNAL;

-- While an old snapshot is open, PostgreSQL keeps every version of a row, and a look-up by its key visits them all.
-- What changes often is therefore found at the end of an index on a column that grows.
DROP TABLE head;
CREATE VIEW head AS SELECT number, time FROM journal WHERE NOT pending ORDER BY number DESC LIMIT 1;
-- The first release's `virga restore` sets the head after it has filled the journal.
CREATE RULE follows_journal AS ON UPDATE TO head DO INSTEAD NOTHING;

CREATE INDEX checkpoint_through ON checkpoint (through);

-- Its rows are also those of `agents`, whose own key does not grow. Only the first release writes to that table itself.
CREATE TABLE heartbeats (PRIMARY KEY (incarnation, seen)) INHERITS (agents);
CREATE INDEX heartbeats_seen ON heartbeats (seen);

CREATE FUNCTION heartbeat(agent uuid, new_card text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    abandoned bigint;
BEGIN
    -- An agent may send another while its last is still at work, and must not get two rows.
    PERFORM pg_advisory_xact_lock('heartbeats'::regclass::oid::integer, hashtext(agent::text));
    UPDATE heartbeats SET seen = now_ms(), card = new_card WHERE incarnation = agent
        AND seen = (SELECT seen FROM heartbeats WHERE incarnation = agent ORDER BY seen DESC LIMIT 1);
    IF NOT FOUND THEN
        INSERT INTO heartbeats VALUES (agent, now_ms(), new_card);
    END IF;
    -- An append that was cut off between its two commits, or a failover between them, leaves the last entry pending.
    -- It would take effect with the next append, which on a quiet cluster may be hours away.
    SELECT number INTO abandoned FROM (SELECT number, time, pending FROM journal ORDER BY number DESC LIMIT 1) AS last
        WHERE pending AND abs(now_ms() - time) > 1000;
    IF FOUND THEN
        SET LOCAL synchronous_commit = on;
        UPDATE journal SET pending = false
            WHERE number = (SELECT number FROM journal WHERE number = abandoned FOR UPDATE SKIP LOCKED);
    END IF;
END $$;

-- The first entry that is not trimmed. Numbers have no gaps, so it can be found without visiting the deleted ones.
CREATE FUNCTION oldest_entry() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    low bigint := 0;
    high bigint := (SELECT number FROM head);
BEGIN
    WHILE low < high LOOP
        IF EXISTS (SELECT FROM journal WHERE number = (low + high) / 2) THEN
            high := (low + high) / 2;
        ELSE
            low := (low + high) / 2 + 1;
        END IF;
    END LOOP;
    RETURN low;
END $$;

-- A bounded page of the entries after `known`, and the stamp of `known` itself, from one snapshot.
-- If `whole`, each body is followed by its attachment.
CREATE FUNCTION read_entries(
    known bigint, max_entries integer, max_bytes bigint, whole boolean,
    OUT newest bigint, OUT checkpointed bigint, OUT anchor bigint,
    OUT stamps bigint[], OUT times bigint[], OUT bodies bytea[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    entry record;
    bytes bigint := 0;
BEGIN
    SELECT number, (SELECT through FROM checkpoint ORDER BY through DESC LIMIT 1),
            (SELECT stamp FROM journal WHERE journal.number = known AND known <= head.number)
        INTO newest, checkpointed, anchor FROM head;
    stamps := '{}'; times := '{}'; bodies := '{}';
    IF anchor IS NULL OR newest = known THEN
        RETURN;
    END IF;
    FOR entry IN SELECT stamp, time, body, attachment FROM journal
        WHERE number BETWEEN known + 1 AND least(newest, known + max_entries) ORDER BY number
    LOOP
        -- An entry that an operator has emptied stays empty.
        IF whole AND entry.attachment IS NOT NULL AND octet_length(entry.body) > 0 THEN
            entry.body := entry.body || entry.attachment;
        END IF;
        stamps := stamps || entry.stamp;
        times := times || entry.time;
        bodies := array_append(bodies, entry.body);
        bytes := bytes + octet_length(entry.body);
        EXIT WHEN bytes >= max_bytes;
    END LOOP;
END $$;

-- Backups read through this, so they hold the attachments whichever release writes them.
CREATE OR REPLACE FUNCTION read_journal(
    known bigint, max_entries integer, max_bytes bigint,
    OUT newest bigint, OUT checkpointed bigint, OUT anchor bigint,
    OUT stamps bigint[], OUT times bigint[], OUT bodies bytea[]
) LANGUAGE sql STABLE AS 'SELECT * FROM read_entries(known, max_entries, max_bytes, true)';

-- Stretches of attachments, in the order asked. One whose entry is gone, or of another history, is null.
CREATE FUNCTION read_attached(numbers bigint[], stamps bigint[], starts integer[], lengths integer[])
RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT (
        SELECT substring(attachment FROM wanted.start + 1 FOR wanted.length) FROM journal
        WHERE journal.number = wanted.number AND journal.stamp = wanted.stamp
    ) FROM unnest(numbers, stamps, starts, lengths) WITH ORDINALITY AS wanted (number, stamp, start, length, place)
    ORDER BY place;
END $$;

-- Adds a pending entry and gives its number, or null if the caller's history is not this one.
CREATE FUNCTION add_entry(known bigint, known_stamp bigint, new_stamp bigint, new_body bytea, new_attachment bytea)
RETURNS bigint LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    newest bigint;
    added bigint;
BEGIN
    SELECT number INTO newest FROM head
        WHERE known <= number AND EXISTS (SELECT FROM journal WHERE number = known AND stamp = known_stamp);
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    -- A session that waits for a lost standby never ends, even after its caller has given up and called again. So
    -- once a commit is overdue, later calls wait for its row instead, where the lock timeout ends them.
    PERFORM FROM journal WHERE number > newest AND abs(now_ms() - time) > 1000 FOR SHARE;
    PERFORM pg_advisory_xact_lock('journal'::regclass::oid::integer, 0);
    INSERT INTO journal (number, stamp, time, body, pending, attachment)
        SELECT number + 1, new_stamp, greatest(time, now_ms()), new_body, true, new_attachment
        FROM (SELECT number, time FROM journal ORDER BY number DESC LIMIT 1) AS last
        RETURNING number INTO added;
    RETURN added;
END $$;

CREATE FUNCTION confirm_entry(added bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE journal SET pending = false WHERE number = added;
END $$;

-- Appends an entry if the caller's history is this one and the clock lies between `earliest` and `latest`.
--
-- The first commit puts the entry in order, under a lock, and waits for nothing. The second waits for the disk and the
-- standby, under no lock that another append needs, and others see it only after that wait. PostgreSQL writes and
-- replicates its log in order, so by then every earlier entry is durable too. Readers stop at the last entry that is
-- not pending, so they see none that a failover could lose.
--
-- It commits before it reads, so no lock is held while the caller is slow or frozen.
CREATE PROCEDURE append_entry_v2(
    known bigint, known_stamp bigint, earliest bigint, latest bigint, new_stamp bigint, new_body bytea,
    new_attachment bytea, max_entries integer, max_bytes bigint,
    OUT appended bigint, OUT clock bigint,
    OUT newest bigint, OUT checkpointed bigint, OUT anchor bigint,
    OUT stamps bigint[], OUT times bigint[], OUT bodies bytea[]
) LANGUAGE plpgsql AS $$
BEGIN
    clock := now_ms();
    IF clock BETWEEN earliest AND latest THEN
        SET LOCAL synchronous_commit = off;
        appended := add_entry(known, known_stamp, new_stamp, new_body, new_attachment);
    END IF;
    COMMIT;
    IF appended IS NOT NULL THEN
        SET LOCAL synchronous_commit = on;
        PERFORM confirm_entry(appended);
        COMMIT;
    END IF;
    SELECT * INTO newest, checkpointed, anchor, stamps, times, bodies
        FROM read_entries(known, max_entries, max_bytes, false);
    -- A commit that notifies holds a lock of the whole server, so it must not be the one that waits. Of appends that
    -- end together, only the last notifies.
    IF newest = appended THEN
        SET LOCAL synchronous_commit = off;
        PERFORM pg_notify(current_schema(), appended::text);
        COMMIT;
    END IF;
END $$;

CREATE OR REPLACE PROCEDURE append_entry(
    known bigint, known_stamp bigint, earliest bigint, latest bigint, new_stamp bigint, new_body bytea,
    max_entries integer, max_bytes bigint,
    OUT appended bigint, OUT clock bigint,
    OUT newest bigint, OUT checkpointed bigint, OUT anchor bigint,
    OUT stamps bigint[], OUT times bigint[], OUT bodies bytea[]
) LANGUAGE plpgsql AS $$
BEGIN
    CALL append_entry_v2(known, known_stamp, earliest, latest, new_stamp, new_body, NULL, max_entries, max_bytes,
        appended, clock, newest, checkpointed, anchor, stamps, times, bodies);
END $$;

-- A session keeps its plans. One made while a table was nearly empty would go on scanning all of it as it fills.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{heartbeat, oldest_entry, read_entries, read_attached, add_entry, confirm_entry}'::text[] LOOP
        EXECUTE format('ALTER FUNCTION %I SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
            SET plan_cache_mode = force_generic_plan', name);
    END LOOP;
END $$;
