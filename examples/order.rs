//! The order of events when a function shifts and is called twice. Handlers finish innermost first.

#[cps_runtime::cps]
mod story {
    use cps_runtime::{reset, shift};

    fn interrupt(name: &'static str) {
        println!("{name}: shifts");
        shift!(|k| {
            println!("{name}: handler resumes");
            k(());
            println!("{name}: handler ends");
        });
        println!("{name}: goes on");
    }

    fn both() {
        interrupt("first");
        interrupt("second");
        println!("end of the reset's body");
    }

    pub fn tell() {
        reset!(both());
        println!("after the reset");
    }
}

fn main() {
    story::tell();
}
