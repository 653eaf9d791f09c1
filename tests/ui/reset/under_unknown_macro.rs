macro_rules! twice {
    ($e:expr) => {
        ($e, $e)
    };
}

#[cps_runtime::cps]
mod app {
    use cps_runtime::shift;

    fn ask() -> i32 {
        shift!(|k| k(1))
    }

    pub fn pair() -> (i32, i32) {
        twice!(ask())
    }
}

fn main() {}
