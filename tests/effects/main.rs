//! Effects, and callbacks across files.

mod callbacks;
mod handlers;
mod particle_filter;
mod syntax_tree;
