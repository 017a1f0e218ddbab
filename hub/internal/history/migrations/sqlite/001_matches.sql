-- +goose Up
-- Times are nanoseconds since 1970. A seq is unique, and is the time at which the hub stored the row.

-- One row. Events up to the horizon have been trimmed.
CREATE TABLE head (seq BIGINT NOT NULL, horizon BIGINT NOT NULL);
INSERT INTO head VALUES (0, 0);

CREATE TABLE running_matches (
    cluster          TEXT NOT NULL,
    id               TEXT NOT NULL,
    namespace        TEXT NOT NULL,
    fleet            TEXT NOT NULL,
    build            TEXT NOT NULL,
    game_server_name TEXT NOT NULL,
    node_name        TEXT NOT NULL,
    request_id       TEXT NOT NULL,
    first_seq        BIGINT NOT NULL,
    started_at       BIGINT NOT NULL,
    record           BLOB NOT NULL,
    PRIMARY KEY (cluster, id)
);
CREATE INDEX running_matches_by_id ON running_matches (id);
CREATE INDEX running_matches_by_start ON running_matches (started_at, id, cluster);

CREATE TABLE matches (
    seq              INTEGER PRIMARY KEY,
    cluster          TEXT NOT NULL,
    id               TEXT NOT NULL,
    namespace        TEXT NOT NULL,
    fleet            TEXT NOT NULL,
    build            TEXT NOT NULL,
    game_server_name TEXT NOT NULL,
    node_name        TEXT NOT NULL,
    request_id       TEXT NOT NULL,
    first_seq        BIGINT NOT NULL,
    started_at       BIGINT NOT NULL,
    ended_at         BIGINT NOT NULL,
    cause            TEXT NOT NULL,
    exit_code        INTEGER,
    record           BLOB NOT NULL
);
CREATE UNIQUE INDEX matches_by_id ON matches (id, cluster);
CREATE INDEX matches_by_end ON matches (ended_at, seq);

CREATE TABLE spans (since INTEGER PRIMARY KEY, latest BIGINT NOT NULL, size BIGINT NOT NULL);

CREATE TABLE match_keys (
    span     BIGINT NOT NULL,
    hash     INTEGER NOT NULL,
    ended_at BIGINT NOT NULL,
    seq      BIGINT NOT NULL,
    PRIMARY KEY (span, hash, ended_at, seq)
) WITHOUT ROWID;

CREATE TABLE failures (
    seq              INTEGER PRIMARY KEY,
    cluster          TEXT NOT NULL,
    id               TEXT NOT NULL,
    namespace        TEXT NOT NULL,
    fleet            TEXT NOT NULL,
    build            TEXT NOT NULL,
    game_server_name TEXT NOT NULL,
    node_name        TEXT NOT NULL,
    failed_at        BIGINT NOT NULL,
    stage            TEXT NOT NULL,
    cause            TEXT NOT NULL,
    exit_code        INTEGER,
    record           BLOB NOT NULL
);
CREATE UNIQUE INDEX failures_by_id ON failures (id, cluster);
CREATE INDEX failures_by_time ON failures (failed_at, seq, cluster, namespace, fleet, build, stage, cause);

CREATE TABLE events (
    seq     INTEGER PRIMARY KEY,
    kind    TEXT NOT NULL,
    cluster TEXT NOT NULL,
    id      TEXT NOT NULL,
    dropped BIGINT NOT NULL
);

CREATE TABLE drops (
    seq     INTEGER PRIMARY KEY,
    cluster TEXT NOT NULL,
    id      TEXT NOT NULL,
    dropped BIGINT NOT NULL
);
CREATE UNIQUE INDEX drops_by_id ON drops (id, cluster);

-- Of each cluster: its latest end or failure that has been trimmed, and the size of its running matches' records.
CREATE TABLE clusters (cluster TEXT PRIMARY KEY, trimmed_through BIGINT NOT NULL DEFAULT -1, running_bytes BIGINT NOT NULL DEFAULT 0);
