#[cps_runtime::cps]
mod app {
    use cps_runtime::shift;

    fn ask() -> i32 {
        shift!(|k| k(1))
    }

    pub fn outer() -> i32 {
        ask() * 2
    }
}

fn main() {
    println!("{}", app::outer());
}
