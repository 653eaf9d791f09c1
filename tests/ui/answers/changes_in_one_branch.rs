use cps_runtime::{OnceCont, reset, shift};

fn main() {
    let flag = true;
    let _ = reset!(if flag { shift!(|k: OnceCont<u8, u8>| -> String { k(1).to_string() }) } else { 2u8 });
}
