//! What chained closures lend, and for how long.
#![deny(unused_variables)]

#[test]
fn a_closure_argument_borrows_copies() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn range(n: u32) -> u32 {
            shift!(|k: Cont<u32, u32>| (1..=n).map(|i| k(i)).sum())
        }
        fn test(p: impl Fn(u32) -> bool + Clone) -> bool {
            let x = range(2);
            p(x)
        }
        pub fn run() -> u32 {
            reset!({
                let sq = |x: u32| x * x;
                let a = range(2);
                let b = range(1);
                let c = test(|c| sq(c) == sq(a) * b);
                c as u32
            })
        }
    }

    assert_eq!(program::run(), 2);
}

#[test]
fn a_collected_chain_borrows_nothing() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn choose<T: Clone>(xs: Vec<T>) -> T {
            shift!(|k: Cont<T, Vec<Vec<u32>>>| xs.into_iter().flat_map(|x| k(x)).collect())
        }
        pub fn all() -> Vec<Vec<u32>> {
            reset!({
                let mut m = std::collections::HashMap::new();
                for c in 0..2 {
                    let d = choose((0..2).filter(|d| !m.values().any(|v| v == d)).collect());
                    m.insert(c, d);
                }
                vec![vec![m[&0]]]
            })
        }
    }

    assert_eq!(program::all().len(), 2);
}

#[test]
fn a_local_used_after_a_stretch_is_not_warned_of() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn one() -> usize {
            shift!(|k: Cont<usize, usize>| k(1) + k(1))
        }
        fn f(text: &str) -> usize {
            let lower = text.to_lowercase();
            let mut rest = lower.as_str();
            let mut words = Vec::new();
            while !rest.is_empty() {
                let (w, r) = rest.split_at(one());
                one();
                words.push(w);
                rest = r;
            }
            words.len()
        }
        pub fn all() -> usize {
            reset!(f("a"))
        }
    }

    assert_eq!(program::all(), 4);
}

#[test]
fn a_marked_method_on_a_mutable_item() {
    use cps_runtime::*;
    struct Echo(u32);
    #[cps]
    impl Echo {
        fn act(&mut self) {
            self.0 += shift!(|k: OnceCont<u32, u32>| k(1) + 1);
        }
    }

    let n = reset!({
        let mut v = vec![Echo(1)];
        for a in v.iter_mut() {
            a.act().cps();
        }
        v[0].0
    });
    assert_eq!(n, 3);
}

#[test]
fn a_struct_update_is_a_receiver() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        #[derive(Clone, Default)]
        struct Game {
            n: u32,
            log: Vec<String>,
        }
        impl Game {
            fn play(self) -> u32 {
                shift!(|k: Cont<(), u32>| k(()) + k(()));
                self.n + self.log.len() as u32
            }
        }
        pub fn run() -> u32 {
            reset!(Game { n: 1, ..Game::default() }.play())
        }
    }

    assert_eq!(program::run(), 2);
}
