//! Decides which stored pages go, so that a flood pushes out its own pages and not those of other users.
//!
//! Each query goes straight to its rows through an index, since every write to a full store runs them.

use crate::database;
use rusqlite::{Connection, OptionalExtension, params};

/// The client with the most pages, if they are more than `?1`. Of equals, the one with the least recently used page.
const GREEDY_CLIENT: &str = "
    SELECT part FROM counts WHERE whole = 'pages' AND size > ?1
    ORDER BY size DESC, (SELECT min(used) FROM pages WHERE client = part) LIMIT 1";

/// The least recently used page in the largest visit of the client `?2`, if that has more than `?1` pages.
const OLDEST_OF_GREEDY_VISIT: &str = "
    SELECT pages.rowid FROM counts CROSS JOIN pages ON pages.rowid = (
        SELECT rowid FROM pages WHERE client = ?2 AND first_page IS unhex(nullif(part, '')) ORDER BY used LIMIT 1)
    WHERE whole = ?2 AND size > ?1 ORDER BY size DESC, used LIMIT 1";

const OLDEST_OF_CLIENT: &str = "SELECT rowid FROM pages WHERE client = ? ORDER BY used LIMIT 1";

const DELETE_OLDEST: &str = "DELETE FROM pages WHERE rowid IN (SELECT rowid FROM pages ORDER BY used LIMIT ?)";

pub fn delete_expired(sql: &Connection, now: i64) -> rusqlite::Result<()> {
    sql.prepare_cached("DELETE FROM pages WHERE expires <= ?")?.execute([now]).map(drop)
}

/// Leaves fewer than `capacity` pages.
pub fn make_room(sql: &Connection, capacity: u32) -> rusqlite::Result<()> {
    let excess = database::count_rows(sql, "pages")? - i64::from(capacity);
    if excess < 0 {
        return Ok(());
    }
    let delete_oldest = |count: i64| sql.prepare_cached(DELETE_OLDEST)?.execute([count]).map(drop);
    // There is an excess only if another process had a larger capacity.
    delete_oldest(excess)?;
    let fair_share = capacity / 10;
    let greedy = sql.prepare_cached(GREEDY_CLIENT)?.query_one([fair_share], |row| row.get::<_, String>(0));
    let Some(client) = greedy.optional()? else { return delete_oldest(1) };
    let of_visit = sql.prepare_cached(OLDEST_OF_GREEDY_VISIT)?.query_one(params![fair_share, client], |row| row.get(0));
    let page: i64 = match of_visit.optional()? {
        Some(page) => page,
        None => sql.prepare_cached(OLDEST_OF_CLIENT)?.query_one([client], |row| row.get(0))?,
    };
    sql.prepare_cached("DELETE FROM pages WHERE rowid = ?")?.execute([page]).map(drop)
}
