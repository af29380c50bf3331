-- Lets logical replication follow `state`. Its primary key is a generated column, which is not published. So under a
-- publication PostgreSQL 18 refuses to update or delete its rows, and a subscriber cannot tell which row is meant.
--
-- Agents of the first release name `key_hash` in their checkpoints, and copy every column that is not generated into
-- their backups, which their `restore` must be able to load. So the columns stay as they are, and `key` itself becomes
-- the replica identity. A key that is too long for an index goes to a child table, which queries of `state` include.

-- Checkpoints take this row before they touch `state`, and a backup takes it before it begins a snapshot.
SELECT FROM checkpoint FOR UPDATE;
LOCK state;

CREATE TABLE long_state (id bytea PRIMARY KEY) INHERITS (state);
CREATE INDEX long_state_key_hash ON long_state (key_hash);

CREATE FUNCTION write_long_state() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO long_state (id, key, value) VALUES (sha256(NEW.key), NEW.key, NEW.value)
        ON CONFLICT (id) DO UPDATE SET value = excluded.value;
    RETURN NULL;
END $$;
CREATE TRIGGER long_keys BEFORE INSERT ON state
    FOR EACH ROW WHEN (octet_length(NEW.key) > 2000) EXECUTE FUNCTION write_long_state();

-- An index is also built over deleted rows that an open snapshot may still see, and fails if one has a long key. Then,
-- or if a live row has one, the table is written anew.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM ONLY state WHERE octet_length(key) > 2000) THEN
        BEGIN
            CREATE UNIQUE INDEX state_key ON state (key);
            RETURN;
        EXCEPTION WHEN program_limit_exceeded THEN
        END;
    END IF;
    -- After TRUNCATE, a snapshot from before it finds the table empty. A backup that is reading `state` has held up the
    -- lock above. One that has yet to read it is ended by its idle timeout of a minute, so wait for that.
    IF EXISTS (SELECT FROM backup WHERE pinned > now_ms() - 80000) THEN
        RAISE lock_not_available USING MESSAGE = 'a backup is taking a snapshot';
    END IF;
    CREATE TABLE state_copy AS SELECT key, value FROM ONLY state;
    TRUNCATE ONLY state;
    INSERT INTO state (key, value) TABLE state_copy;
    DROP TABLE state_copy;
    CREATE UNIQUE INDEX state_key ON state (key);
END $$;

ALTER TABLE state REPLICA IDENTITY USING INDEX state_key;
