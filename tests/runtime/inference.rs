//! Answer types that come from constructors and from generic callees.

#[test]
fn a_constructor_is_a_handler() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        pub enum Need {
            Byte(OnceCont<'static, u8, Need>),
            Got(u8),
        }
        fn byte() -> u8 {
            shift!(Need::Byte)
        }
        pub fn start() -> Need {
            reset!(Need::Got(byte()))
        }
    }

    let program::Need::Byte(k) = program::start() else { panic!() };
    assert!(matches!(k.resume(1), program::Need::Got(1)));
}

#[test]
fn a_type_parameter_stands_for_a_reference() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        pub enum Step<'a, T> {
            Done,
            Item(T, OnceCont<'a, (), Step<'a, T>>),
        }
        fn give<T>(x: T) {
            shift!(|k| Step::Item(x, k))
        }
        fn walk<T>(xs: &[T]) {
            for x in xs {
                give(x)
            }
        }
        pub fn iter<T>(xs: &[T]) -> Step<'_, &T> {
            reset!({
                walk(xs);
                Step::Done
            })
        }
    }

    let program::Step::Item(x, k) = program::iter(&[1]) else { panic!() };
    assert_eq!(*x, 1);
    k.resume(());
}

#[test]
fn a_generic_answer_changes_twice() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn int<B: 'static>() -> String {
            shift!(|k: OnceCont<'static, String, B>| -> Box<dyn FnOnce(i32) -> B> {
                Box::new(move |n| k(n.to_string()))
            })
        }
        pub fn go() -> String {
            let f = reset!({
                let a = int();
                let b = int();
                format!("{a}{b}")
            });
            f(3)(4)
        }
    }

    assert_eq!(program::go(), "34");
}

#[test]
fn an_impl_has_a_lifetime_named_as_the_answer_s() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        pub enum L<'s> {
            End,
            Tok(&'s str, OnceCont<'s, (), L<'s>>),
        }
        struct Lexer<'s>(&'s str);
        impl<'s> Lexer<'s> {
            fn emit(&self, t: &'s str) {
                shift!(|k| L::Tok(t, k))
            }
            fn run(&self) {
                self.emit(self.0)
            }
        }
        pub fn lex(src: &str) -> L<'_> {
            reset!({
                let l = Lexer(src);
                l.run();
                L::End
            })
        }
    }

    let program::L::Tok(t, k) = program::lex("a") else { panic!() };
    assert_eq!(t, "a");
    k.resume(());
}

#[test]
fn a_boxed_closure_keeps_a_static_continuation() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        type S = Box<dyn FnOnce(i32) -> i32>;
        fn get() -> i32 {
            shift!(|k: OnceCont<i32, S>| Box::new(move |s| k(s)(s)) as S)
        }
        pub fn go() -> i32 {
            reset!({
                let r = get() * 2;
                Box::new(move |_| r) as S
            })(4)
        }
    }

    assert_eq!(program::go(), 8);
}

#[test]
fn a_generic_answer_is_not_replaced() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        fn flip<R>() -> bool {
            shift!(|k: Cont<bool, Option<R>>| k(true).or_else(|| k(false)))
        }
        pub fn go() -> Option<u32> {
            reset!((!flip()).then_some(1))
        }
    }

    assert_eq!(program::go(), Some(1));
}

#[test]
fn a_stated_generic_answer_serves_two_resets() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        #[cps(Result<R, u8>)]
        fn throw<R, T>(e: u8) -> T {
            shift!(|_| Err(e))
        }
        pub fn a() -> Result<u32, u8> {
            reset!(Ok(throw(1)))
        }
        pub fn b() -> Result<String, u8> {
            reset!(Ok(throw(2)))
        }
    }

    assert_eq!((program::a(), program::b()), (Err(1), Err(2)));
}

#[test]
fn an_escape_ends_a_reset() {
    #[cps_runtime::cps]
    mod program {
        use cps_runtime::*;
        pub fn run() -> usize {
            reset!({
                shift!(|k: OnceCont<(), usize>| k(()) + 1);
                shift!(|_| 1)
            })
        }
    }

    assert_eq!(program::run(), 2);
}

#[test]
fn an_escape_is_a_whole_reset() {
    use cps_runtime::*;

    assert_eq!(reset!(shift!(|_| 5)), 5);
}
