use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn pause() {
    shift!(|k: OnceCont<(), usize>| k(()))
}

struct Parcel(String);

impl Parcel {
    fn into_length(&self) -> usize {
        self.0.len()
    }
}

fn main() {
    reset!({
        let parcel = Parcel(String::new());
        let length = parcel.into_length();
        pause().cps();
        length
    });
}
