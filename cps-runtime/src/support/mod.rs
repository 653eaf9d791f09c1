//! Safe helpers that generated code calls. They have nothing to do with frames: they let rewritten code keep the
//! meaning that the original has in Rust, or have `rustc` check what the macro could only guess.

pub mod adaptors;
pub mod arguments;
pub mod borrowers;
pub mod checks;
pub mod end;
pub mod exits;
pub mod finally;
pub mod guesses;
pub mod late;
pub mod locals;
pub mod lookups;
pub mod moves;
pub mod operands;
pub mod refind;
pub mod rivals;
pub mod routes;
pub mod steps;
mod stray_mark;
