use cps_runtime::cps;

#[cps(multi, u32)]
fn misordered() {}

#[cps]
struct NotCode;

fn main() {}
