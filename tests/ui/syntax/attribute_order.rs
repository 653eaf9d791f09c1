#[cps_runtime::cps]
mod inside {
    #[cfg_attr(any(), tracing::instrument)]
    pub fn not_this_time() -> u8 {
        cps_runtime::shift!(|k| k(1))
    }

    #[tracing::instrument(skip_all)]
    pub fn wrapped() -> u8 {
        cps_runtime::shift!(|k| k(1))
    }
}

fn main() {}
