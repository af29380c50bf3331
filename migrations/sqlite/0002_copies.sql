-- The PostgreSQL schema explains it.
CREATE TABLE copies (through INTEGER PRIMARY KEY, packed BLOB NOT NULL) STRICT;
