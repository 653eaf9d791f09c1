// Not ours, so it must not be given our meaning.
macro_rules! finally {
    ($($anything:tt)*) => {
        ()
    };
}

#[cps_runtime::cps]
fn report() {
    finally!(println!("body"), println!("clean-up"))
}

fn main() {
    cps_runtime::reset!(report());
}
