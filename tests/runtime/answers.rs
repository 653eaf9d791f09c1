//! Answer types, and what is inferred of them.

use cps_runtime::{Cont, OnceCont, cps, reset, shift};

#[cps]
mod inferred {
    use cps_runtime::{Cont, OnceCont, reset, shift};

    type Reader<'a, T> = OnceCont<'a, T, Dialog<'a>>;

    pub enum Dialog<'a> {
        Asks(Reader<'a, u32>),
        Says(String),
    }

    pub enum Items<'a, T> {
        Done,
        More(T, OnceCont<'a, (), Items<'a, T>>),
    }

    fn ask() -> u32 {
        shift!(|k| Dialog::Asks(k))
    }

    mod nested {
        pub fn is_even(n: u32) -> bool {
            if n == 0 { super::ask() == 0 } else { is_odd(n - 1) }
        }

        fn is_odd(n: u32) -> bool {
            n != 0 && is_even(n - 1)
        }
    }

    pub fn dialog() -> Dialog<'static> {
        reset!(Dialog::Says(nested::is_even(ask()).to_string()))
    }

    fn give<T>(item: T) {
        shift!(|k| Items::More(item, k))
    }

    fn each<T: Clone>(items: &[T]) {
        for item in items {
            give(item.clone());
        }
    }

    pub fn items<T: Clone>(items: &[T]) -> Items<'_, T> {
        reset!({
            each(items);
            Items::Done
        })
    }

    pub fn squares(count: u32) -> Items<'static, u32> {
        reset!({
            for n in 0..count {
                shift!(|k| Items::More(n * n, k));
            }
            Items::Done
        })
    }

    fn words<'t>(text: &'t str) {
        for word in text.split(' ') {
            shift!(|k: OnceCont<'t, (), Items<'t, &'t str>>| Items::More(word, k));
        }
    }

    fn lines(text: &str) {
        text.lines().for_each(words);
    }

    pub fn all_words(text: &str) -> Items<'_, &str> {
        reset!({
            lines(text);
            Items::Done
        })
    }

    fn length() -> &'static str {
        shift!(|k: Cont<&'static str, usize>| -> bool { k("four") == 4 })
    }

    fn shown() {
        shift!(|k: Cont<(), bool>| format!("{}", k(())))
    }

    fn there_and_on(padding: String) -> usize {
        shown();
        length().len() + padding.len()
    }

    pub fn changing() -> String {
        reset!(there_and_on(String::new()))
    }

    fn pick<T: Clone>(options: &[T]) -> T {
        shift!(|k| options.iter().flat_map(|option| k(option.clone())).collect())
    }

    pub fn pairs(names: &[String]) -> Vec<String> {
        reset!(vec![format!("{}{}", pick(names), pick(&[1, 2]))])
    }
}

fn collect<T>(mut items: inferred::Items<'_, T>) -> Vec<T> {
    let mut all = Vec::new();
    while let inferred::Items::More(item, k) = items {
        all.push(item);
        items = k.resume(());
    }
    all
}

#[test]
fn constructors_and_aliases_give_the_types_through_mutual_recursion() {
    use inferred::Dialog::{Asks, Says};
    let Asks(first) = inferred::dialog() else { panic!("it asks first") };
    let Asks(second) = first.resume(4) else { panic!("it asks again") };
    assert!(matches!(second.resume(0), Says(text) if text == "true"));
}

#[test]
fn generic_and_borrowed_answers_are_inferred() {
    assert_eq!(collect(inferred::items(&["a".to_owned(), "b".to_owned()])), ["a", "b"]);
    assert_eq!(collect(inferred::squares(3)), [0, 1, 4]);
    assert_eq!(collect(inferred::all_words(&String::from("a b\nc"))), ["a", "b", "c"]);
    assert_eq!(inferred::pairs(&["x".into(), "y".into()]), ["x1", "x2", "y1", "y2"]);
}

#[test]
fn answer_types_change_in_turn() {
    assert_eq!(inferred::changing(), "true");
    assert_eq!(reset!(1 + shift!(|k| format!("<{}>", k(2)))), "<3>");
    assert_eq!(reset!(1u8 + shift!(|_: Cont<u8, u8>| -> &str { "left" })), "left");
}

#[cps]
fn flip() -> bool {
    shift!(|k: Cont<bool, ()>| {
        k(true);
        k(false);
    })
}

#[cps]
fn once() -> u32 {
    shift!(|k: OnceCont<u32, ()>| {
        k(5);
    })
}

#[cps]
fn stop() -> ! {
    shift!(|_| ())
}

#[test]
fn the_end_of_a_reset_may_mutate_outer_variables() {
    let (mut pairs, mut count) = (Vec::new(), 0);
    reset!({
        count += 10;
        let first = flip().cps();
        let second = if first { flip().cps() } else { stop().cps() };
        if second {
            count += 1;
        }
        pairs.push((first, second));
    });
    assert_eq!((pairs, count), (vec![(true, true), (true, false)], 11));
}

#[test]
fn each_call_out_of_sight_has_the_mode_of_its_callee() {
    struct NotClone(u32);
    let (mut total, mut seen) = (0, Vec::new());
    reset!({
        let mut held = NotClone(1);
        for step in &[1, 2] {
            held.0 += once().cps() * step;
            total += held.0;
            seen.push(total);
        }
        total += 100;
    });
    assert_eq!((total, seen), (122, vec![6, 22]));
}

#[test]
fn return_and_question_mark_stop_at_the_reset() {
    let parse = |text: &str| {
        reset!({
            let n: u32 = shift!(|k: OnceCont<&str, Option<u32>>| k(text).or(Some(0))).parse().ok()?;
            if n > 9 {
                return None;
            }
            Some(n)
        })
    };
    assert_eq!(["7", "x", "10"].map(parse), [Some(7), Some(0), Some(0)]);
    assert_eq!(reset!({ "x".parse::<u8>().ok()?.checked_add(1) }), None);
}

#[test]
fn a_handler_takes_locals_and_borrows_what_is_outside() {
    let outside = std::cell::RefCell::new(Vec::new());
    let result = reset!({
        let (name, mut count) = (String::from("local"), 0);
        shift!(|k| {
            count += 1;
            outside.borrow_mut().push((name, count));
            k(())
        });
        count
    });
    assert_eq!((result, outside.into_inner()), (0, vec![("local".to_owned(), 1)]));
}

#[cps]
trait Asker {
    #[cps(u32)]
    fn ask(&self) -> u32;
}

struct Fixed;

impl Asker for Fixed {
    #[cps(u32)]
    fn ask(&self) -> u32 {
        2
    }
}

#[cps(u32)]
impl Asker for u32 {
    fn ask(&self) -> u32 {
        let n = *self;
        shift!(|k| k(n) * 10)
    }
}

#[test]
fn a_trait_and_its_impls_can_be_annotated_apart() {
    let askers: [&dyn Asker; 2] = [&Fixed, &3];
    assert_eq!(reset!(askers[0].ask().cps() + askers[1].ask().cps()), 50);
}
