#[cps_runtime::cps]
mod app {
    use cps_runtime::{Cont, shift};

    fn choose() -> usize {
        shift!(|k: Cont<usize, usize>| k(0) + k(1))
    }

    #[derive(Clone)]
    pub struct Cache(Vec<usize>);

    impl Cache {
        fn get_mut(&mut self, at: usize) -> Option<&mut usize> {
            self.0.rotate_left(at);
            self.0.first_mut()
        }

        pub fn fill(&mut self) {
            let slot = self.get_mut(1).unwrap();
            let value = choose();
            *slot = value;
        }
    }
}

fn main() {}
