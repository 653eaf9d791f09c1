use cps_runtime::{Cont, cps, shift};

#[derive(Clone)]
struct Draft(String);

impl Draft {
    fn publish(self) -> String {
        self.0
    }
}

#[cps]
fn post(draft: Draft) -> String {
    let text = draft.publish();
    shift!(|k: Cont<(), String>| k(()) + &k(()));
    text
}

fn main() {}
