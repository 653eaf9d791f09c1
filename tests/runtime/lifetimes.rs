//! Only what a handler may get has to outlive the continuation.

#[test]
fn a_clone_does_not_keep_its_reference() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn choose<T: Clone>(x: T) -> T {
            shift!(|k: Cont<T, u32>| k(x.clone()) + k(x))
        }
        fn f(xs: &[u32]) -> u32 {
            choose(xs.to_owned()).iter().map(|s| choose(*s)).sum()
        }
        pub fn all() -> u32 {
            reset!({
                let v = vec![1];
                f(&v)
            })
        }
    }

    assert_eq!(program::all(), 4);
}

#[test]
fn a_chosen_copy_can_be_lent() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn choose<T: Clone>(x: T) -> T {
            shift!(|k: Cont<T, u32>| k(x.clone()) + k(x))
        }
        fn f(xs: &[u32]) -> u32 {
            if xs.is_empty() {
                return 1;
            }
            let v = choose(xs.to_vec());
            f(&v[1..])
        }
        pub fn all() -> u32 {
            reset!(f(&[1]))
        }
    }

    assert_eq!(program::all(), 2);
}

#[test]
fn a_generic_impl_asks_no_more_than_its_trait() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn choose<T: Clone>(x: T) -> T {
            shift!(|k: Cont<T, u32>| k(x.clone()) + k(x))
        }
        trait Arb: Sized {
            fn arb() -> Self;
        }
        impl Arb for bool {
            fn arb() -> Self {
                choose(true)
            }
        }
        impl<T: Arb + Clone> Arb for Option<T> {
            fn arb() -> Self {
                if bool::arb() { Some(T::arb()) } else { None }
            }
        }
        pub fn run() -> u32 {
            reset!({
                let x: Option<bool> = Arb::arb();
                x.is_some() as u32
            })
        }
    }

    assert_eq!(program::run(), 4);
}

#[test]
fn only_the_contents_of_a_slice_outlive_the_continuation() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn sample<T: Clone>(opts: &[T]) -> T {
            let opts = opts.to_vec();
            shift!(|k: Cont<T, u32>| opts.into_iter().map(|v| k(v)).sum())
        }
        fn two(p: u32) -> u32 {
            sample(&[p, p + 1])
        }
        pub fn run() -> u32 {
            reset!(two(1))
        }
    }

    assert_eq!(program::run(), 3);
}

#[test]
fn an_owned_copy_for_a_static_continuation() {
    use cps_runtime::*;
    enum Q {
        Get(String, OnceCont<'static, u32, Q>),
        Done(u32),
    }
    #[cps]
    fn get(key: &str) -> u32 {
        let key = key.to_owned();
        shift!(|k: OnceCont<'static, u32, Q>| Q::Get(key, k))
    }
    #[cps('static, Q)]
    fn total(x: &str) -> u32 {
        get(x).cps() + 1
    }

    let Q::Get(s, k) = reset!({
        let v = String::new();
        Q::Done(total(&v).cps())
    }) else {
        panic!()
    };
    assert_eq!(s, "");
    assert!(matches!(k.resume(1), Q::Done(2)));
}

#[test]
fn a_converted_argument_for_a_static_continuation() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        pub enum Page {
            Form(String, Cont<'static, bool, Page>),
            End(bool),
        }
        fn form(title: impl Into<String>) -> bool {
            let title = title.into();
            shift!(|k| Page::Form(title, k))
        }
        #[derive(Clone)]
        struct Cart(u32);
        impl Cart {
            fn confirm(&self) -> bool {
                form(format!("{}", self.0))
            }
        }
        fn shop() -> bool {
            let cart = Cart(1);
            cart.confirm()
        }
        pub fn start() -> Page {
            reset!(Page::End(shop()))
        }
    }

    let program::Page::Form(t, k) = program::start() else { panic!() };
    assert_eq!(t, "1");
    assert!(matches!(k.resume(true), program::Page::End(true)));
}

#[test]
fn a_slice_of_a_field_outlives_its_struct() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        #[derive(Debug, PartialEq)]
        pub enum Tok<'s> {
            Num(u32),
            Word(&'s str),
            Op(char),
        }
        pub enum L<'s> {
            End,
            Tok(Tok<'s>, OnceCont<'s, (), L<'s>>),
        }
        struct Lexer<'s> {
            src: &'s str,
            it: std::iter::Peekable<std::str::CharIndices<'s>>,
        }
        impl<'s> Lexer<'s> {
            fn emit(&self, t: Tok<'s>) {
                shift!(|k| L::Tok(t, k))
            }
            fn run(&mut self) {
                while let Some((i, c)) = self.it.next() {
                    match c {
                        ' ' => {}
                        '0'..='9' => self.emit(Tok::Num(c as u32 - 48)),
                        c if c.is_alphabetic() => {
                            let mut e = i;
                            while let Some((j, _)) = self.it.next_if(|x| x.1.is_alphabetic()) {
                                e = j
                            }
                            self.emit(Tok::Word(&self.src[i..=e]))
                        }
                        _ => self.emit(Tok::Op(c)),
                    }
                }
            }
        }
        pub fn lex(src: &str) -> L<'_> {
            reset!({
                Lexer { src, it: src.char_indices().peekable() }.run();
                L::End
            })
        }
    }

    use program::Tok::*;
    let mut l = program::lex("ab + 1");
    let mut v = vec![];
    while let program::L::Tok(t, k) = l {
        v.push(t);
        l = k.resume(())
    }
    assert_eq!(v, [Word("ab"), Op('+'), Num(1)]);
}

#[test]
fn a_lent_local_shows_that_a_result_does_not_borrow() {
    mod program {
        #[derive(Clone)]
        pub struct Board(Vec<u32>);
        impl Board {
            fn moves(&self) -> Vec<u32> {
                self.0.clone()
            }
        }
        pub use inner::*;
        #[cps_runtime::cps]
        mod inner {
            use super::Board;
            use cps_runtime::*;
            fn choose<T: Clone>(xs: Vec<T>) -> T {
                shift!(|k: Cont<T, u32>| xs.into_iter().map(|x| k(x)).sum())
            }
            fn step(board: &Board) -> u32 {
                choose(board.moves())
            }
            fn step2(board: &Board) -> u32 {
                let moves: Vec<u32> = board.moves();
                choose(moves)
            }
            pub fn go() -> u32 {
                reset!({
                    let b = Board(vec![1, 2]);
                    step2(&b) + step(&b)
                })
            }
        }
    }

    assert_eq!(program::go(), 12);
}

#[test]
fn a_lone_move_reset_takes_its_variables() {
    use cps_runtime::*;

    let kept = {
        let (text, count) = (String::from("ab"), 1);
        reset!(move { shift!(|k: OnceCont<'static, (), usize>| k); count += text.len(); count })
    };
    assert_eq!(kept.resume(()), 3);
}

#[test]
fn a_move_reset_takes_a_parameter() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        pub fn later(mut text: String) -> OnceCont<'static, char, String> {
            reset!(move { text.push(shift!(|k: OnceCont<'static, char, String>| k)); text.to_uppercase() })
        }
    }

    assert_eq!(program::later("a".into()).resume('b'), "AB");
}
