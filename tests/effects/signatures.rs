//! Operations and helpers with `impl Trait` in their signatures, and handlers behind references.

use cps_runtime::{OnceCont, Tag, cps, prompt, reset, shift, shifting};
use cps_std::generator::{Generator, MultiGenerator, MultiYielder, Yielder};

#[cps(effect)]
trait Keys {
    fn keys(&self) -> impl Iterator<Item = u32>;
    fn drain(&mut self) -> impl Iterator<Item = u32>;

    fn doubled(&self) -> impl Iterator<Item = u32> {
        self.keys().map(|key| key * 2)
    }
}

/// Gives a 0 each time that it is asked for its keys.
struct Announced<'a>(Vec<u32>, Yielder<'a, u32>);

#[cps(effect)]
impl Keys for Announced<'_> {
    fn keys(&self) -> impl Iterator<Item = u32> {
        self.1.give(0).cps();
        self.0.iter().copied()
    }

    fn drain(&mut self) -> impl Iterator<Item = u32> {
        self.0.drain(..)
    }
}

#[cps(effect)]
impl<H: Keys> Keys for &mut H {
    fn keys(&self) -> impl Iterator<Item = u32> {
        H::keys(self).cps()
    }

    fn drain(&mut self) -> impl Iterator<Item = u32> {
        H::drain(self).cps()
    }
}

#[cps]
fn give_all(mut store: impl Keys, out: Yielder<'_, u32>) {
    for key in store.doubled().cps() {
        out.give(key).cps();
    }
    for key in store.drain().cps() {
        out.give(key).cps();
    }
}

#[test]
fn an_operation_returns_an_impl_trait_that_borrows_its_handler() {
    let given = Generator::new(shifting!(|out: Yielder<'_, u32>| {
        let mut store = Announced(vec![1, 2], out);
        give_all(&mut store, out).cps();
        assert!(store.0.is_empty());
    }));
    assert_eq!(given.collect::<Vec<_>>(), [0, 2, 4, 1, 2]);
}

#[test]
fn forks_go_through_the_impl_trait_of_an_operation() {
    #[cps(effect, multi)]
    trait Items {
        fn items(&self) -> impl Iterator<Item = u32> + Clone;
    }

    #[cps(effect, multi)]
    impl Items for Vec<u32> {
        fn items(&self) -> impl Iterator<Item = u32> + Clone {
            self.iter().copied()
        }
    }

    let list = &vec![1, 2, 3];
    let mut items =
        MultiGenerator::new(shifting!(multi, |out: MultiYielder<'_, u32>| for item in list.items().cps() {
            out.give(item).cps();
        }));
    items.next();
    assert_eq!([items.clone().sum::<u32>(), items.sum()], [5, 5]);
}

#[test]
fn a_method_of_any_trait_returns_an_impl_trait() {
    #[cps]
    mod together {
        use cps_runtime::{OnceCont, reset, shift};

        trait Letters {
            fn letters(&self) -> impl Iterator<Item = char>;
        }

        impl Letters for String {
            fn letters(&self) -> impl Iterator<Item = char> {
                self.chars().skip(shift!(|k: OnceCont<usize, usize>| k(1) * 10))
            }
        }

        pub fn count(text: String) -> usize {
            reset!(text.letters().count())
        }
    }

    assert_eq!(together::count("abc".to_owned()), 20);
}

enum Dialogue<'a, Q> {
    Asking(Q, OnceCont<'a, u32, Self>),
    Done(u32),
}

struct User<'a, Q>(Tag<'a, Dialogue<'a, Q>>);

#[cps]
impl<'a, Q> User<'a, Q> {
    fn ask(&self, question: impl Into<Q>) -> u32 {
        let question = question.into();
        shift!(self.0, |k: OnceCont<'a, u32, Dialogue<'a, Q>>| Dialogue::Asking(question, k))
    }
}

#[test]
fn an_argument_that_is_only_converted_may_borrow_a_local() {
    let dialogue: Dialogue<'_, String> = reset!(prompt!(|tag| {
        let question = "age".to_uppercase();
        Dialogue::Done(User(tag.unscoped()).ask(question.as_str()).cps())
    }));
    let Dialogue::Asking(question, k) = dialogue else { panic!("it asks first") };
    assert_eq!(question, "AGE");
    assert!(matches!(k.resume(7), Dialogue::Done(7)));
}
