//! How an answer type is spelled does not change what a program does.

use cps_runtime::cps;

/// `pause` has these two answer types. It must act as a shift that keeps the answer type.
macro_rules! same_types {
    ($($name:ident: [$($rest:tt)*] [$($reset:tt)*] = $value:expr;)*) => {$(
        #[cps]
        mod $name {
            use cps_runtime::{OnceCont, abort, catch_panic, escape, prompt, reset, shift};

            fn pause() {
                shift!(|k: OnceCont<(), $($rest)*>| -> $($reset)* { std::convert::identity(k(())) })
            }

            fn is_caught() -> bool {
                catch_panic!({
                    pause();
                    std::hint::black_box(true).then(|| crate::quiet_panic());
                })
                .is_err()
            }

            #[test]
            fn operators_see_no_change() {
                let _: $($reset)* = reset!({
                    assert!(is_caught());
                    escape!(|out| {
                        pause();
                        abort!(out, ())
                    });
                    prompt!(|p| {
                        pause();
                        abort!(p, $value)
                    })
                });
            }
        }
    )*};
}

type Text = String;
type Word = &'static str;

same_types! {
    result: [std::io::Result<u64>] [Result<u64, std::io::Error>] = Ok(1);
    alias: [super::Text] [String] = String::new();
    reference: [&'static str] [super::Word] = "";
    projection: [<u8 as std::ops::Add>::Output] [u8] = 0;
    length: [[u8; 2]] [[u8; 1 + 1]] = [0; 2];
}

#[cps]
mod inferred {
    use cps_runtime::{Cont, OnceCont, abort, capture, catch_panic, escape, reset, shift};

    type List<T> = Vec<T>;

    fn generic<T>() {
        shift!(|k: OnceCont<(), List<T>>| -> Vec<T> { k(()).into_iter().rev().collect() })
    }

    #[test]
    fn in_a_generic_function() {
        let list: Vec<u8> = reset!(escape!(|out| {
            generic::<u8>();
            abort!(out, vec![1, 2])
        }));
        assert_eq!(list, [2, 1]);
    }

    enum Dialog<'a> {
        Asks(OnceCont<'a, (), Dialog<'a>>),
        Says(bool),
    }

    fn ask() {
        shift!(|k: OnceCont<'static, (), Dialog<'static>>| Dialog::Asks(k))
    }

    #[test]
    fn a_constructor_shows_no_lifetime() {
        let asked = reset!({
            let outcome = catch_panic!({
                ask();
                std::hint::black_box(true).then(|| crate::quiet_panic());
            });
            Dialog::Says(outcome.is_err())
        });
        let Dialog::Asks(k) = asked else { panic!("it asks first") };
        assert!(matches!(k.resume(()), Dialog::Says(true)));
    }

    #[test]
    fn a_shift_with_no_types_passes_the_end_of_a_copy() {
        let total = reset!({
            let first = capture!(|k: Cont<u32, u32>| k(1) + 1);
            first + shift!(|k| k(10) + 1)
        });
        assert_eq!(total, (1 + 10 + 1) + 10 + 1 + 1);
    }

    #[test]
    fn types_that_are_inferred_late_may_differ() {
        let lengths: Vec<usize> = reset!(vec![shift!(|k| vec![format!("{:?}{:?}", k(1), k(22)).len()])]);
        assert_eq!(lengths, [7]);
    }

    fn is_blank<'a>() {
        shift!(|k: OnceCont<'a, (), &'a str>| -> &'static str { if k(()).is_empty() { "yes" } else { "no" } })
    }

    #[test]
    fn types_may_differ_in_lifetimes_alone() {
        let verdict: &'static str = {
            let text = String::from("text");
            let text = text.as_str();
            reset!({
                is_blank();
                text
            })
        };
        assert_eq!(verdict, "no");
    }
}

#[cps]
mod bodies {
    use cps_runtime::{catch_panic, escape, reset, shift, wind};

    fn exclaim() {
        shift!(|k| {
            let text: String = k(());
            text + "!"
        })
    }

    #[test]
    fn the_value_of_an_operator_is_not_the_answer() {
        let text = reset!({
            let caught = catch_panic!({
                exclaim();
                1u32
            });
            let wound = wind!((), (exclaim(), 2u8).1 as u16, ());
            let escaped = escape!(|out| {
                exclaim();
                if wound == 0 { cps_runtime::abort!(out, 0) } else { 3u64 }
            });
            format!("{}{wound}{escaped}", caught.unwrap())
        });
        assert_eq!(text, "123!!!");
    }
}
