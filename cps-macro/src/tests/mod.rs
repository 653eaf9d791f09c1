//! Tests that need the macro's insides. What it writes is tested in the workspace's `tests/`.

mod inputs;
mod layers;
