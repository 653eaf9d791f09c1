//! Keeps pages between requests: every one in the database, and the recent ones in memory too. Every call here blocks.

use crate::database::{self, Database};
use crate::eviction;
use crate::failure::Failure;
use crate::orders::Orders;
use crate::page::Page;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use rusqlite::{OptionalExtension, params};
use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use uuid::Uuid;

pub struct Store {
    /// It alone says which pages exist, since other processes add and delete them too.
    database: Arc<Database>,
    orders: Orders,
    /// Pages with their continuations, which spare a replay.
    live: Cache<Uuid, Arc<Page>>,
    /// When pages were last used. These times wait for the next write, so that viewing a page writes nothing.
    uses: Mutex<HashMap<Uuid, i64>>,
    capacity: u32,
    lifetime: Duration,
}

impl Store {
    pub fn new(database: Arc<Database>, orders: Orders, capacity: u32, lifetime: Duration) -> Self {
        // Under the default policy a full cache turns away new pages, as nobody has read them yet.
        let builder = Cache::builder().eviction_policy(EvictionPolicy::lru());
        let live = builder.max_capacity(capacity.into()).time_to_live(lifetime).build();
        Self { database, orders, live, uses: Mutex::default(), capacity, lifetime }
    }

    /// Stores the first page of a new visit.
    pub fn start(&self, client: IpAddr) -> Result<Uuid, Failure> {
        self.insert(Page::first(&self.orders)?, client, None)
    }

    /// Stores the page that follows from an answer. The old page stays: to answer it again is to branch.
    pub fn answer(&self, id: Uuid, text: &str, client: IpAddr) -> Result<Uuid, Failure> {
        let (page, first_page) = self.find(id)?;
        self.insert(page.next(text, &self.orders)?, client, Some(first_page))
    }

    pub fn get(&self, id: Uuid) -> Result<Arc<Page>, Failure> {
        self.find(id).map(|(page, _)| page)
    }

    pub fn delete_expired(&self) -> Result<(), database::Error> {
        self.live.run_pending_tasks();
        self.write(|_| Ok(()))
    }

    /// The page, and the id of the first page of its visit.
    fn find(&self, id: Uuid) -> Result<(Arc<Page>, Uuid), Failure> {
        const FIND: &str = "SELECT journal, refused, ifnull(first_page, id) FROM pages WHERE id = ? AND expires > ?";
        let now = database::now();
        let row = self
            .database
            .read(|sql| sql.prepare_cached(FIND)?.query_one(params![id, now], |row| row.try_into()).optional())?;
        let (journal, refused, first_page): (String, _, _) = row.ok_or(Failure::Missing)?;
        self.uses().insert(id, now);
        let page = match self.live.get(&id) {
            Some(page) => page,
            None => self.keep_live(id, Page::rebuild(&journal, refused, &self.orders)?),
        };
        Ok((page, first_page))
    }

    /// Nobody learns the id before the page is on the disk.
    fn insert(&self, page: Page, client: IpAddr, first_page: Option<Uuid>) -> Result<Uuid, Failure> {
        const INSERT: &str = "INSERT INTO pages (id, journal, refused, expires, used, client, first_page)
            VALUES (?, ?, ?, ?, ?, ?, ?)";
        // Whoever has the id can read and answer the page, so it is random bits from the operating system.
        let id = Uuid::new_v4();
        // The whole journal, so that a page needs none of those before it.
        let (journal, client) = (page.journal().to_string(), network(client).to_string());
        self.write(|sql| {
            eviction::make_room(sql, self.capacity)?;
            let now = database::now();
            let expires = now + self.lifetime.as_micros() as i64;
            sql.prepare_cached(INSERT)?.execute(params![
                id,
                journal,
                page.refused,
                expires,
                now,
                client,
                first_page
            ])?;
            Ok(())
        })?;
        self.keep_live(id, page);
        Ok(id)
    }

    /// Brings the table of pages up to date, and then does `work` on it.
    fn write(&self, work: impl Fn(&rusqlite::Connection) -> rusqlite::Result<()>) -> Result<(), database::Error> {
        self.database.write(|sql| {
            eviction::delete_expired(sql, database::now())?;
            let uses = std::mem::take(&mut *self.uses());
            for (id, time) in uses {
                sql.prepare_cached("UPDATE pages SET used = max(used, ?) WHERE id = ?")?.execute(params![time, id])?;
            }
            work(sql)
        })
    }

    fn keep_live(&self, id: Uuid, page: Page) -> Arc<Page> {
        let page = Arc::new(page);
        self.live.insert(id, Arc::clone(&page));
        // Left alone, the cache evicts in batches and overshoots its capacity in between.
        self.live.run_pending_tasks();
        page
    }

    fn uses(&self) -> MutexGuard<'_, HashMap<Uuid, i64>> {
        self.uses.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One user of IPv6 can send from any address with the same first 64 bits.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
