//! What the server says about itself.

use std::fmt::Display;
use std::time::{Duration, Instant, UNIX_EPOCH};

/// Clients choose their commands by this, so it names the memcached whose behaviour the server follows.
pub const VERSION: &str = "1.6.0-cps";

pub struct Stats {
    start: Instant,
    pub connections: u64,
    pub totals: Totals,
}

/// What `stats reset` sets to zero.
#[derive(Default)]
pub struct Totals {
    pub connections: u64,
    pub gets: Lookups,
    pub touches: Lookups,
    pub sets: u64,
    pub items: u64,
    pub evictions: u64,
}

#[derive(Default)]
pub struct Lookups {
    hits: u64,
    misses: u64,
}

impl Lookups {
    pub fn count(&mut self, is_hit: bool) {
        self.hits += u64::from(is_hit);
        self.misses += u64::from(!is_hit);
    }

    fn total(&self) -> u64 {
        self.hits + self.misses
    }
}

impl Stats {
    pub fn new() -> Self {
        Self { start: Instant::now(), connections: 0, totals: Totals::default() }
    }

    pub fn note_connection(&mut self) {
        self.connections += 1;
        self.totals.connections += 1;
    }

    pub fn report(&self, items: usize, bytes: u64, limit: u64) -> String {
        let rows: &[(&str, &dyn Display)] = &[
            ("pid", &std::process::id()),
            ("uptime", &self.start.elapsed().as_secs()),
            ("time", &unix_time().as_secs()),
            ("version", &VERSION),
            ("pointer_size", &usize::BITS),
            ("threads", &1),
            ("curr_connections", &self.connections),
            ("total_connections", &self.totals.connections),
            ("cmd_get", &self.totals.gets.total()),
            ("cmd_set", &self.totals.sets),
            ("cmd_touch", &self.totals.touches.total()),
            ("get_hits", &self.totals.gets.hits),
            ("get_misses", &self.totals.gets.misses),
            ("touch_hits", &self.totals.touches.hits),
            ("touch_misses", &self.totals.touches.misses),
            ("limit_maxbytes", &limit),
            ("bytes", &bytes),
            ("curr_items", &items),
            ("total_items", &self.totals.items),
            ("evictions", &self.totals.evictions),
        ];
        rows.iter().map(|(name, value)| format!("STAT {name} {value}\r\n")).collect::<String>() + "END"
    }
}

pub fn unix_time() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}
