// The caller could keep such a result for another branch, as the signature does not show that it borrows.
#[cps_runtime::cps]
mod program {
    use cps_runtime::{Cont, shift};

    fn same(n: &mut u32) -> &mut u32 {
        shift!(|k: Cont<(), ()>| (k(()), k(())).1);
        n
    }

    fn through_a_bound<'a: 'b, 'b>(n: &'a mut u32) -> &'b mut u32 {
        same(n)
    }
}

fn main() {}
