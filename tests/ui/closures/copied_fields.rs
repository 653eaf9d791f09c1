use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn pause() {
    shift!(|k: OnceCont<(), usize>| k(()))
}

struct Ticket(usize);

impl Drop for Ticket {
    fn drop(&mut self) {}
}

fn main() {
    reset!({
        let ticket = Ticket(1);
        let Ticket(number) = ticket;
        pause().cps();
        number
    });
}
