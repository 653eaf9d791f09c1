#[cps_runtime::cps]
mod app {
    use cps_runtime::shift;

    fn ask() -> i32 {
        shift!(|k| k(1))
    }

    fn middle() -> i32 {
        ask() + 1
    }

    fn outer() -> i32 {
        middle() * 2
    }

    pub fn main() {
        println!("{}", outer());
    }
}

fn main() {
    app::main();
}
