#[cps_runtime::cps]
mod app {
    use cps_runtime::shift;

    pub struct Connection;

    fn close() {
        shift!(|k| k(()))
    }

    impl Drop for Connection {
        fn drop(&mut self) {
            close();
        }
    }
}

fn main() {}
