//! Ordinary Rust across a shift, beside the same code with a plain function in place of the shift.
#![allow(clippy::all, reason = "the programs are odd on purpose")]

#[macro_use]
mod oracle;

mod adaptors;
mod attributes;
mod borrows;
mod branch_drops;
mod closures;
mod control;
mod custom_steps;
mod drops;
mod expressions;
mod fragments;
mod generics;
mod hygiene;
mod items;
mod lending;
mod lints;
mod macro_operands;
mod macros;
mod names;
mod order;
mod receivers;
mod refinding;
mod returning;
mod routes;
mod search;
mod shortcuts;
