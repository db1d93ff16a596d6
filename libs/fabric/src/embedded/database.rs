//! The tables, and every statement on them.

use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::owners::Owner;
use super::queues::Stored;
use crate::{Append, Letter, Position, Record, SHARED_LIFETIME};

pub const FILE: &str = "planaria.db";
const FORMAT: u32 = 1;
/// How long to wait for another command's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

// AUTOINCREMENT, because a letter's id also names its lease, and neither it nor a key's position may come back.
const TABLES: &str = "
    CREATE TABLE records (log TEXT NOT NULL, position INTEGER NOT NULL, bytes BLOB NOT NULL, UNIQUE (log, position));
    CREATE TABLE letters (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        owner TEXT NOT NULL, run TEXT NOT NULL, queue TEXT NOT NULL, body BLOB NOT NULL
    );
    CREATE TABLE shared (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE, expires INTEGER NOT NULL, value BLOB NOT NULL
    );
    CREATE INDEX shared_by_expiry ON shared (expires);
    CREATE TABLE blobs (name TEXT PRIMARY KEY, bytes BLOB NOT NULL);";

pub fn connect(folder: &Path) -> Result<Connection> {
    let db = Connection::open(folder.join(FILE))?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    Ok(db)
}

/// The connection that writes. The caller holds the set-up lock.
pub fn open(folder: &Path) -> Result<Connection, Box<dyn Error>> {
    let db = connect(folder)?;
    let format: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format > FORMAT {
        return Err(format!("it has format {format}, and this Planaria reads up to {FORMAT}. Upgrade Planaria").into());
    }
    // Only FULL keeps each commit through a power cut, and on macOS only with fullfsync.
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    if format == 0 {
        db.execute_batch(&format!("BEGIN IMMEDIATE; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT"))?;
    }
    Ok(db)
}

/// Returns the stored letters, or `None` if the append lost its race and nothing was done.
pub fn commit(
    db: &Connection,
    owner: &str,
    append: Option<Append>,
    send: Vec<Letter>,
    settle: Option<u64>,
) -> Result<Option<Vec<Stored>>> {
    if let Some(Append { log, after, record }) = append {
        let mut insert = db.prepare_cached("INSERT OR IGNORE INTO records VALUES (?, ?, ?)")?;
        if insert.execute(params![log, after.0 as i64 + 1, &record[..]])? == 0 {
            return Ok(None);
        }
    }
    if let Some(id) = settle {
        db.prepare_cached("DELETE FROM letters WHERE id = ?")?.execute([id as i64])?;
    }
    let store = |Letter { queue, run, body }| {
        let mut insert = db.prepare_cached("INSERT INTO letters (owner, run, queue, body) VALUES (?, ?, ?, ?)")?;
        let id = insert.insert(params![owner, run, queue, &body[..]])? as u64;
        Ok(Stored { id, queue, body })
    };
    send.into_iter().map(store).collect::<Result<_>>().map(Some)
}

/// The id and the run of each letter whose owner is dead.
pub fn orphans(db: &Connection, owner: &Owner) -> Result<Vec<(i64, String)>> {
    let mut foreign = db.prepare_cached("SELECT id, owner, run FROM letters WHERE owner != ? ORDER BY id")?;
    let mut dead = HashMap::new();
    let mut orphans = Vec::new();
    for letter in foreign.query_map([owner.id()], |row| Ok((row.get(0)?, row.get::<_, String>(1)?, row.get(2)?)))? {
        let (id, other, run) = letter?;
        if *dead.entry(other).or_insert_with_key(|other| owner.has_outlived(other)) {
            orphans.push((id, run));
        }
    }
    Ok(orphans)
}

pub fn adopt(db: &Connection, owner: &Owner, runs: &HashSet<String>) -> Result<Vec<Stored>> {
    let mut update = db.prepare_cached("UPDATE letters SET owner = ? WHERE id = ? RETURNING queue, body")?;
    let take = |(id, _): (i64, String)| {
        update.query_row(params![owner.id(), id], |row| {
            Ok(Stored { id: id as u64, queue: row.get(0)?, body: row.get::<_, Vec<u8>>(1)?.into() })
        })
    };
    orphans(db, owner)?.into_iter().filter(|(_, run)| runs.contains(run)).map(take).collect()
}

pub fn read(db: &Connection, log: &str, after: Position) -> Result<Vec<Record>> {
    db.prepare_cached("SELECT position, bytes FROM records WHERE log = ? AND position > ? ORDER BY position")?
        .query_map(params![log, after.0 as i64], |row| {
            Ok(Record { position: Position(row.get::<_, i64>(0)? as u64), bytes: row.get::<_, Vec<u8>>(1)?.into() })
        })?
        .collect()
}

pub fn logs(db: &Connection, prefix: &str) -> Result<Vec<String>> {
    db.prepare("SELECT log FROM records WHERE log >= ? AND log < ? AND position = 1 ORDER BY +rowid")?
        .query_map([prefix, &format!("{prefix}{}", char::MAX)], |row| row.get(0))?
        .collect()
}

pub fn shared(db: &Connection, key: &str) -> Result<Option<(Position, Bytes)>> {
    db.prepare_cached("SELECT position, value FROM shared WHERE key = ? AND expires > unixepoch()")?
        .query_row([key], |row| Ok((Position(row.get::<_, i64>(0)? as u64), row.get::<_, Vec<u8>>(1)?.into())))
        .optional()
}

/// Returns `None` if the key is not at `expected`.
pub fn swap(db: &Connection, key: &str, expected: Option<Position>, value: &[u8]) -> Result<Option<Position>> {
    db.prepare_cached("DELETE FROM shared WHERE expires <= unixepoch()")?.execute([])?;
    let mut select = db.prepare_cached("SELECT position FROM shared WHERE key = ?")?;
    let current: i64 = select.query_row([key], |row| row.get(0)).optional()?.unwrap_or(0);
    if expected.is_some_and(|expected| expected.0 != current as u64) {
        return Ok(None);
    }
    let mut replace = db.prepare_cached("REPLACE INTO shared (key, expires, value) VALUES (?, unixepoch() + ?, ?)")?;
    Ok(Some(Position(replace.insert(params![key, SHARED_LIFETIME.as_secs() as i64, value])? as u64)))
}

pub fn put_blob(db: &Connection, name: &str, bytes: &[u8]) -> Result<usize> {
    db.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?)")?.execute(params![name, bytes])
}

pub fn blob(db: &Connection, name: &str) -> Result<Option<Bytes>> {
    let mut select = db.prepare_cached("SELECT bytes FROM blobs WHERE name = ?")?;
    select.query_row([name], |row| Ok(row.get::<_, Vec<u8>>(0)?.into())).optional()
}
