//! Decides which stored pages go, so that a flood pushes out its own pages and not those of other users.

use rusqlite::{Connection, OptionalExtension, params};

/// The client with the most pages, if they are more than `?1`.
const GREEDY_CLIENT: &str = "
    SELECT client FROM pages GROUP BY client HAVING count(*) > ?1 ORDER BY count(*) DESC, min(used) LIMIT 1";

/// The least recently used page of the client `?2`: in its largest visit if that has over `?1` pages, else in any.
/// First pages count together as one visit, since their `first_page` is null.
const OLDEST_OF_CLIENT: &str = "
    SELECT rowid, min(used) AS oldest FROM pages WHERE client = ?2 GROUP BY first_page
    ORDER BY max(count(*), ?1) DESC, oldest LIMIT 1";

const DELETE_OLDEST: &str = "DELETE FROM pages WHERE rowid IN (SELECT rowid FROM pages ORDER BY used LIMIT ?)";

pub fn delete_expired(sql: &Connection, now: i64) -> rusqlite::Result<()> {
    sql.prepare_cached("DELETE FROM pages WHERE expires <= ?")?.execute([now]).map(drop)
}

/// Leaves fewer than `capacity` pages.
pub fn make_room(sql: &Connection, capacity: u32) -> rusqlite::Result<()> {
    let count: i64 = sql.prepare_cached("SELECT count(*) FROM pages")?.query_one([], |row| row.get(0))?;
    let excess = count - i64::from(capacity);
    if excess < 0 {
        return Ok(());
    }
    let delete_oldest = |count: i64| sql.prepare_cached(DELETE_OLDEST)?.execute([count]).map(drop);
    // There is an excess only if another process had a larger capacity.
    delete_oldest(excess)?;
    let fair_share = capacity / 10;
    let greedy = sql.prepare_cached(GREEDY_CLIENT)?.query_one([fair_share], |row| row.get::<_, String>(0));
    let Some(client) = greedy.optional()? else { return delete_oldest(1) };
    let page: i64 = sql.prepare_cached(OLDEST_OF_CLIENT)?.query_one(params![fair_share, client], |row| row.get(0))?;
    sql.prepare_cached("DELETE FROM pages WHERE rowid = ?")?.execute([page]).map(drop)
}
