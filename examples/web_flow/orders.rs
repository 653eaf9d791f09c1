//! The orders that have been placed. Unlike pages, they are never deleted.

use crate::database::{self, Database};
use rusqlite::{OptionalExtension, params};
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

/// Gives the number of the receipt. The same order with the same key is placed only once, across all processes.
pub fn place(database: &Database, key: Uuid, order: &Order) -> Result<i64, database::Error> {
    const FIND: &str = "SELECT number FROM orders WHERE key = ? AND buyer = ? AND guests = ?";
    const INSERT: &str = "INSERT INTO orders (key, buyer, guests, placed) VALUES (?, ?, ?, ?)";
    let guests = serde_json::Value::from(order.guests.as_slice()).to_string();
    database.write(|sql| match sql.query_one(FIND, params![key, order.buyer, guests], |row| row.get(0)).optional()? {
        Some(number) => Ok(number),
        None => sql.prepare(INSERT)?.insert(params![key, order.buyer, guests, database::now()]),
    })
}
