//! The items: their expiry, and their eviction when memory runs out.

use crate::request::{Mode, Storage, number};
use crate::stats::{Stats, unix_time};
use lru::LruCache;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub const MAX_VALUE: usize = 1 << 20;
/// What an item takes besides its key and value: a list node, a share of the table, and three allocations' padding.
const OVERHEAD: usize = 200;
/// A greater `exptime` is a Unix time.
const MAX_RELATIVE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

const OUT_OF_MEMORY: &str = "SERVER_ERROR out of memory storing object";
const NOT_A_NUMBER: &str = "CLIENT_ERROR cannot increment or decrement non-numeric value";

#[derive(Clone)]
pub struct Item {
    /// Shared, so that a slow client can go on receiving it after it is replaced.
    pub value: Rc<[u8]>,
    pub flags: u32,
    pub cas: u64,
    expiry: Option<Instant>,
}

impl Item {
    fn size(&self, key: &[u8]) -> u64 {
        (OVERHEAD + key.len() + self.value.len()) as u64
    }
}

pub struct Cache {
    /// An expired item stays until it is asked for or evicted.
    items: LruCache<Box<[u8]>, Item>,
    bytes: u64,
    limit: u64,
    last_cas: u64,
    flush_time: Option<Instant>,
    pub stats: Stats,
}

impl Cache {
    /// `limit` is in bytes.
    pub fn new(limit: u64) -> Self {
        Self { items: LruCache::unbounded(), bytes: 0, limit, last_cas: 0, flush_time: None, stats: Stats::new() }
    }

    /// With an `exptime`, it touches the item too, and counts as a touch rather than a get.
    pub fn get(&mut self, key: &[u8], exptime: Option<i64>) -> Option<Item> {
        let item = self.find(key).map(|item| {
            item.expiry = exptime.map_or(item.expiry, expiry);
            item.clone()
        });
        let totals = &mut self.stats.totals;
        let lookups = if exptime.is_some() { &mut totals.touches } else { &mut totals.gets };
        lookups.count(item.is_some());
        item
    }

    /// Returns the reply.
    pub fn store(&mut self, storage: &Storage, data: &[u8]) -> &'static str {
        self.stats.totals.sets += 1;
        let item = match (storage.mode, self.find(storage.key)) {
            (Mode::Add, Some(_)) | (Mode::Replace | Mode::Append | Mode::Prepend, None) => return "NOT_STORED",
            (Mode::Cas(_), None) => return "NOT_FOUND",
            (Mode::Cas(unique), Some(old)) if unique != old.cas => return "EXISTS",
            (Mode::Append | Mode::Prepend, Some(old)) if old.value.len() + data.len() > MAX_VALUE => {
                return "NOT_STORED";
            }
            (Mode::Append, Some(old)) => Item { value: [&old.value, data].concat().into(), ..*old },
            (Mode::Prepend, Some(old)) => Item { value: [data, &old.value].concat().into(), ..*old },
            _ => Item { value: data.into(), flags: storage.flags, cas: 0, expiry: expiry(storage.exptime) },
        };
        if item.size(storage.key) > self.limit {
            if storage.mode == Mode::Set {
                self.remove(storage.key);
            }
            return OUT_OF_MEMORY;
        }
        self.stats.totals.items += 1;
        self.insert(storage.key, item);
        "STORED"
    }

    /// Changes a value that is a decimal number. The error is the reply.
    pub fn count(&mut self, key: &[u8], change: impl FnOnce(u64) -> u64) -> Result<u64, &'static str> {
        let old = self.find(key).ok_or("NOT_FOUND")?;
        let count = change(number(old.value.trim_ascii()).ok_or(NOT_A_NUMBER)?);
        let item = Item { value: count.to_string().as_bytes().into(), ..*old };
        self.insert(key, item);
        Ok(count)
    }

    /// Returns whether there was such an item.
    pub fn touch(&mut self, key: &[u8], exptime: i64) -> bool {
        self.get(key, Some(exptime)).is_some()
    }

    /// Returns whether there was such an item.
    pub fn delete(&mut self, key: &[u8]) -> bool {
        let is_found = self.find(key).is_some();
        self.remove(key);
        is_found
    }

    /// Drops whatever is here after the delay. It takes the place of a flush that is still to come.
    pub fn flush(&mut self, delay: i64) {
        self.flush_if_due();
        self.flush_time = if delay == 0 { Some(Instant::now()) } else { expiry(delay) };
        self.flush_if_due();
    }

    /// The reply to `stats`.
    pub fn report(&mut self) -> String {
        self.flush_if_due();
        self.stats.report(self.items.len(), self.bytes, self.limit)
    }

    fn flush_if_due(&mut self) {
        if has_passed(self.flush_time) {
            (self.items, self.bytes, self.flush_time) = (LruCache::unbounded(), 0, None);
        }
    }

    /// Finds an item that is still valid, and makes it the last to be evicted.
    fn find(&mut self, key: &[u8]) -> Option<&mut Item> {
        self.flush_if_due();
        if has_passed(self.items.peek(key)?.expiry) {
            self.remove(key);
        }
        self.items.get_mut(key)
    }

    /// Gives the item a new CAS value. It must fit in an empty cache.
    fn insert(&mut self, key: &[u8], item: Item) {
        self.remove(key);
        if has_passed(item.expiry) {
            return;
        }
        self.bytes += item.size(key);
        while self.bytes > self.limit
            && let Some((old_key, old)) = self.items.pop_lru()
        {
            self.bytes -= old.size(&old_key);
            self.stats.totals.evictions += u64::from(!has_passed(old.expiry));
        }
        self.last_cas += 1;
        self.items.put(key.into(), Item { cas: self.last_cas, ..item });
    }

    fn remove(&mut self, key: &[u8]) {
        self.bytes -= self.items.pop(key).map_or(0, |item| item.size(key));
    }
}

/// The moment that an `exptime` names; `None` is never. Setting the system's clock later does not move it.
fn expiry(exptime: i64) -> Option<Instant> {
    let time = Duration::from_secs(exptime.try_into().unwrap_or(0));
    let left = if time > MAX_RELATIVE { time.saturating_sub(unix_time()) } else { time };
    if exptime == 0 { None } else { Instant::now().checked_add(left) }
}

fn has_passed(time: Option<Instant>) -> bool {
    time.is_some_and(|time| time <= Instant::now())
}
