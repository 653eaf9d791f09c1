//! Effects, and callbacks across files.

mod callbacks;
mod guards;
mod handlers;
mod model_checker;
mod particle_filter;
mod signatures;
mod syntax_tree;
