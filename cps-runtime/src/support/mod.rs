//! Safe helpers that generated code calls.

pub mod adaptors;
pub mod arguments;
pub mod borrowers;
pub mod checks;
pub mod end;
pub mod exits;
pub mod finally;
pub mod guesses;
pub mod locals;
pub mod moves;
pub mod operands;
pub mod refind;
pub mod routes;
