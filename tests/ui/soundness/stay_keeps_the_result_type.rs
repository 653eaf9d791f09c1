use cps_runtime::__private::a::park;
use cps_runtime::__private::{Multi, Step, reset, shift};
use cps_runtime::Cont;

fn main() {
    let _: String = reset(|cx| {
        park(cx.narrow(Multi), (), async |(), cx, parking| {
            let step: Step<u8> = shift(|k: Cont<u8, String>| k.resume(1), cx.here());
            if let Err(stay) = parking.stay(step) {
                stay.await;
            }
            unreachable!()
        })
    });
}
