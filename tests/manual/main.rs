//! Checks the parts of the manual that are not doctests: the refusals with their errors, and the links.

#[path = "../common/mod.rs"]
mod common;
mod links;
mod refusals;
