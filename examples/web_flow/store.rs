//! Keeps pages, and so their continuations, between requests.

use crate::page::Page;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use std::sync::Arc;
use std::time::Duration;
use uuid::Uuid;

/// Clones share their pages.
#[derive(Clone)]
pub struct Store(Cache<Uuid, Arc<Page>>);

impl Store {
    pub fn new(capacity: u64, lifetime: Duration) -> Self {
        // Under the default policy a full cache turns away new pages, as nobody has read them yet.
        let builder = Cache::builder().eviction_policy(EvictionPolicy::lru());
        Self(builder.max_capacity(capacity).time_to_live(lifetime).build())
    }

    /// Whoever has the id can read and answer the page, so it is random bits from the operating system.
    pub fn insert(&self, page: Page) -> Uuid {
        let id = Uuid::new_v4();
        self.0.insert(id, Arc::new(page));
        // Left alone, the cache evicts in batches and overshoots its capacity in between.
        self.0.run_pending_tasks();
        id
    }

    pub fn get(&self, id: Uuid) -> Option<Arc<Page>> {
        self.0.get(&id)
    }
}
