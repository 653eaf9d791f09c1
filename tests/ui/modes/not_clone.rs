use cps_runtime::{Cont, cps, shift};

struct Ticket(u32);

#[cps]
fn spend() -> u32 {
    let mut ticket = Ticket(1);
    let n = shift!(|k: Cont<u32, u32>| k(1) + k(2));
    ticket.0 += n;
    ticket.0
}

fn main() {}
