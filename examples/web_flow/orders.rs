//! The orders that have been placed. Unlike pages, they are never deleted.

use crate::database::{self, Database};
use rusqlite::{OptionalExtension, params};
use std::sync::Arc;
use uuid::Uuid;

#[derive(Clone)]
pub struct Order {
    pub buyer: String,
    pub guests: Vec<String>,
}

#[derive(Clone)]
pub struct Receipt {
    pub number: i64,
    pub order: Order,
}

#[derive(Clone)]
pub struct Orders {
    pub database: Arc<Database>,
    /// Past this many, new ones are refused. Anybody can order, and could otherwise fill the disk.
    pub limit: u32,
}

impl Orders {
    /// Gives the number of the receipt, or the reason why there is none. The same order with the same key is placed
    /// only once, across all processes.
    pub fn place(&self, key: Uuid, order: &Order) -> Result<i64, String> {
        const FIND: &str = "SELECT number FROM orders WHERE key = ? AND buyer = ? AND guests = ?";
        const INSERT: &str = "INSERT INTO orders (key, buyer, guests, placed) VALUES (?, ?, ?, ?)";
        let guests = serde_json::Value::from(order.guests.as_slice()).to_string();
        let number = self.database.write(|sql| {
            let placed = sql.query_one(FIND, params![key, order.buyer, guests], |row| row.get(0)).optional()?;
            if placed.is_some() || database::count_rows(sql, "orders")? >= self.limit.into() {
                return Ok(placed);
            }
            sql.prepare(INSERT)?.insert(params![key, order.buyer, guests, database::now()]).map(Some)
        });
        let full = || format!("it is full, with --max-orders {}: raise that, or move old orders out", self.limit);
        number.map_err(|error| error.to_string())?.ok_or_else(full)
    }
}
