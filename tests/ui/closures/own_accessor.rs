#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, shift};

    fn choose() -> usize {
        shift!(|k: Cont<usize, usize>| k(0) + k(1))
    }

    #[derive(Clone)]
    pub struct Cache(Vec<usize>);

    impl Cache {
        fn newest(&mut self) -> &mut usize {
            self.0.push(0);
            self.0.last_mut().unwrap()
        }

        pub fn fill(&mut self) {
            let slot = self.newest();
            let value = choose();
            *slot = value;
        }
    }
}

fn main() {}
