//! Effects, and callbacks across files.

mod callbacks;
mod handlers;
mod model_checker;
mod particle_filter;
mod syntax_tree;
