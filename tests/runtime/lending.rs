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

#[test]
fn boxes_of_a_type_out_of_sight_are_moved_from() {
    mod program {
        #[derive(Clone)]
        pub enum T {
            L,
            N(Box<T>, Box<T>),
        }

        pub use inner::*;
        #[cps_runtime::cps]
        mod inner {
            use super::*;
            use cps_runtime::*;

            fn flip() -> bool {
                shift!(|k: Cont<bool, u32>| k(true) + k(false))
            }
            fn f(t: T) -> u32 {
                match t {
                    T::L => flip() as u32,
                    T::N(a, b) => f(*a) + f(*b),
                }
            }
            pub fn go(t: T) -> u32 {
                reset!(f(t))
            }
        }
    }

    use program::*;
    assert_eq!(go(T::N(Box::new(T::L), Box::new(T::L))), 4);
}

#[test]
fn a_borrowed_item_ends_before_the_shift() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn flip() -> bool {
            shift!(|k: Cont<bool, usize>| k(true) + k(false))
        }
        pub fn go() -> usize {
            reset!({
                let mut v = vec!["a".to_string()];
                let mut t = 0;
                while let Some(l) = v.last() {
                    t += l.len();
                    flip();
                    v.pop();
                }
                t
            })
        }
    }

    assert_eq!(program::go(), 2);
}

#[test]
fn a_builder_out_of_sight_is_consumed() {
    mod program {
        #[derive(Clone)]
        pub struct Cart(pub String);
        impl Cart {
            pub fn finish(self) -> usize {
                self.0.len()
            }
        }

        pub use inner::*;
        #[cps_runtime::cps]
        mod inner {
            use super::*;
            use cps_runtime::*;

            fn flip() -> bool {
                shift!(|k: Cont<bool, usize>| k(true) + k(false))
            }
            pub fn go() -> usize {
                reset!({
                    let c = Cart("a".into());
                    let n = c.finish();
                    flip();
                    n
                })
            }
        }
    }

    use program::*;
    assert_eq!(go(), 2);
}

#[test]
fn fields_are_moved_out_one_by_one() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        #[derive(Clone)]
        pub struct User {
            pub name: String,
            pub tags: Vec<String>,
            pub age: usize,
        }
        fn flip() -> bool {
            shift!(|k: Cont<bool, Vec<String>>| [k(true), k(false)].concat())
        }
        impl User {
            fn describe(mut self) -> String {
                let mut text = self.name;
                for tag in self.tags {
                    if flip() {
                        text += &tag;
                        self.age += 1;
                    }
                }
                let pair = (text, self.age.to_string());
                let left = pair.0;
                if flip() { left } else { pair.1 }
            }
        }
        pub fn all(user: User) -> Vec<String> {
            reset!(vec![user.describe()])
        }
    }

    assert_eq!(program::all(program::User { name: "a".into(), tags: vec!["b".into()], age: 1 }), ["ab", "2", "a", "1"]);
}

#[test]
fn a_struct_update_takes_its_base_apart() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn flip() -> bool {
            shift!(|k: Cont<bool, usize>| k(true) + k(false))
        }
        #[derive(Clone)]
        struct U {
            name: String,
            on: bool,
        }
        fn f(u: U) -> usize {
            let u = U { on: flip(), ..u };
            flip();
            u.name.len() + u.on as usize
        }
        pub fn run() -> usize {
            reset!(f(U { name: "ab".into(), on: false }))
        }
    }

    assert_eq!(program::run(), 10);
}

#[test]
fn closures_copy_a_value_of_unknown_type() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn pick<T: Clone>(xs: Vec<T>) -> T {
            shift!(|k: Cont<T, i32>| xs.into_iter().map(|x| k(x)).sum())
        }
        fn alt<T>(a: &dyn Fn() -> T, b: &dyn Fn() -> T) -> T {
            if pick(vec![true, false]) { a() } else { b() }
        }
        pub fn run() -> i32 {
            reset!({
                let n = pick(vec![1]);
                alt(&|| n + pick(vec![1]), &|| -n)
            })
        }
    }

    assert_eq!(program::run(), 1);
}
