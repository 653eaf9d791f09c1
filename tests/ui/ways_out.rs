use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn pause() {
    shift!(|k: OnceCont<(), usize>| k(()))
}

struct Ticket(usize);

impl Drop for Ticket {
    fn drop(&mut self) {}
}

impl Ticket {
    fn into_number(&self) -> usize {
        self.0
    }
}

struct Named(String, usize);

fn main() {
    let sum = reset!({
        let (ticket, named) = (Ticket(1), Named("ab".to_owned(), 3));
        let Ticket(number, ..) = ticket;
        let Named(name, size) = named;
        let again = (&ticket).into_number();
        pause().cps();
        Ticket(number).0 + again + name.len() + size
    });
    assert_eq!(sum, 7);
}
