use cps_runtime::__private::a::lend;
use cps_runtime::__private::{Part, PerBranch, Steps, Wanted, reset, ret};
use std::cell::Cell;

fn main() {
    let _: (_, ()) = reset(|cx| {
        let (local, parts) = (PerBranch::new(0, &cx), (Part::<Cell<u8>, Wanted>::NEW, ()));
        lend::<1, _, _, _, _, _, _, _, _>(
            cx,
            local,
            parts,
            Steps(0),
            |_, found| found.put(Box::leak(Box::default())),
            |_, cx| ret((), cx),
        )
    });
}
