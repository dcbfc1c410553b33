/** What nodes keep about each other. None of it need outlast them. */
export const CLUSTER_TABLES = [
  "CREATE TABLE nodes (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL)",
  `CREATE TABLE commands (
    node TEXT NOT NULL, id TEXT NOT NULL, sender TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (node, id))`,
  `CREATE TABLE feed (
    task TEXT NOT NULL, number INTEGER NOT NULL, writer TEXT NOT NULL, written_at BIGINT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (task, number))`,
  "CREATE INDEX feed_by_time ON feed (written_at)",
];

/** The database's clock is the only one that the nodes share. */
export const NOW = "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)";
