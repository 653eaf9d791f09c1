//! Effects, and callbacks across files.

mod handlers;
