// The frames trust these traits, so no other crate may implement them.
use cps_runtime::__private::{Allows, CloneIf, Continuation, Covers, Flag, Is, Late, Mode, Resumable, SameAnswer, SendIf};

fn main() {}
