//! Drives the `web_flow` example over HTTP. Each test has its own servers, and its own database in a temporary folder.

mod bounds;
#[path = "../common/mod.rs"]
mod common;
mod database;
mod form;
mod orders;
mod restarts;
mod site;
mod starting;
