use cps_runtime::__private::Copyable;

// The result would outlive what the continuation borrows.
fn frames<'a, K: Copyable<'a>>(k: K) -> impl Sized + use<K> {
    k.into_frames()
}

fn main() {}
