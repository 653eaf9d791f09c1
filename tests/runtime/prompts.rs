//! Tags, and the shifts that go to them.

use crate::counting::{allocations, live_bytes};
use crate::{Noisy, events, log, panic_message};
use cps_runtime::{
    Cont, Exit, OnceCont, Outside, Tag, abort, capture, control, cps, escape, jump, prompt, reset, resume, shift,
};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

#[cps]
mod effects {
    use super::*;

    pub enum Items<'a, T> {
        Done,
        More(T, OnceCont<'a, (), Items<'a, T>>),
    }

    pub fn give<'a, T>(out: Tag<'_, Items<'a, T>>, item: T) {
        shift!(out, |k| Items::More(item, k))
    }

    pub enum Thread {
        Done(Vec<u32>),
        Reading(OnceCont<'static, u32, Thread>),
    }

    fn read(io: Tag<'_, Thread>) -> u32 {
        shift!(io, Thread::Reading)
    }

    fn doubled_input(io: Tag<'_, Thread>, out: Tag<'_, Items<'_, u32>>, count: &usize) {
        for _ in 0..*count {
            give(out, 2 * read(io));
        }
    }

    fn collect_input(io: Tag<'_, Thread>) -> Vec<u32> {
        let (count, mut all) = (3, Vec::new());
        let mut items = prompt!(|out| {
            doubled_input(io, out, &count);
            Items::Done
        });
        while let Items::More(item, k) = items {
            all.push(item);
            items = resume!(k, ());
        }
        all
    }

    #[test]
    fn a_generator_does_io() {
        let (mut thread, mut input) = (reset!(prompt!(|io| Thread::Done(collect_input(io)))), 1..);
        while let Thread::Reading(k) = thread {
            thread = k.resume(input.next().unwrap());
        }
        assert!(matches!(thread, Thread::Done(all) if all == [2, 4, 6]));
    }

    fn choose(search: Tag<'_, Vec<u32>>, options: &[u32]) -> u32 {
        shift!(search, |k: Cont<u32, Vec<u32>>| options.iter().flat_map(|&option| k(option)).collect())
    }

    fn sums(log: &mut String) -> Vec<u32> {
        let unique = Box::new(5) as Box<dyn std::fmt::Display>;
        let found = prompt!(|search| vec![choose(search, &[1, 2]) + choose(search, &[10, 20])]);
        *log += &unique.to_string();
        found
    }

    #[test]
    fn a_prompt_keeps_its_own_mode_to_itself() {
        let mut log = String::new();
        assert_eq!((reset!(sums(&mut log)), &*log), (vec![11, 21, 12, 22], "5"));
    }

    #[test]
    fn two_searches_cross_each_other() {
        let found = reset!(prompt!(|outer| {
            let inner = prompt!(|inner| vec![choose(inner, &[1, 2]) * choose(outer, &[10, 100])]);
            vec![inner.iter().sum()]
        }));
        assert_eq!(found, [30, 210, 120, 300]);
    }

    fn attempt<T>(body: impl FnOnce(Tag<'_, Result<T, u32>>) -> T) -> Result<T, u32> {
        prompt!(|fail| Ok(body(fail)))
    }

    fn attempt_cheaply<T>(body: impl FnOnce(Tag<'_, Option<T>>) -> T) -> Option<T> {
        escape!(|fail| Some(body(fail)))
    }

    #[test]
    fn a_function_gives_its_tag_to_a_closure() {
        let limit = 3;
        assert_eq!(reset!(attempt(|fail| if limit > 2 { abort!(fail, Err(limit)) } else { 'a' })), Err(3));
        assert_eq!(reset!(attempt(|fail| shift!(fail, |k| k('b').map_err(|n| n + 1)))), Ok('b'));
        assert_eq!(reset!(attempt_cheaply(|fail| if limit > 2 { abort!(fail, None) } else { 'a' })), None);
    }

    fn flip(p: Tag<'_, u32>) -> bool {
        shift!(p, |k: Cont<bool, u32>| k(true) + k(false))
    }

    fn count(body: impl Fn(Tag<'_, u32>) -> bool) -> u32 {
        prompt!(|p| u32::from(body(p)))
    }

    #[test]
    fn a_function_gives_its_tag_to_a_multi_shot_closure() {
        assert_eq!(reset!(count(|p| flip(p) || flip(p))), 2);
    }

    trait Fail {
        fn range(&self, code: i32);
    }

    struct Stop<'p>(Tag<'p, i32>);

    impl Fail for Stop<'_> {
        fn range(&self, code: i32) {
            abort!(self.0, code)
        }
    }

    fn stopping(body: impl FnOnce(Stop<'_>)) -> i32 {
        escape!(|p| {
            body(Stop(p));
            0
        })
    }

    #[test]
    fn a_trait_with_only_tagged_shifts_takes_any_answer_type() {
        let (number, text): (i32, String) =
            (reset!(stopping(|stop| stop.range(1))), reset!(format!("{}", stopping(|stop| stop.range(2)))));
        assert_eq!((number, &*text), (1, "2"));
    }

    fn blocks(depth: usize, labels: &mut Vec<Exit<usize>>) -> usize {
        1 + escape!(|label| {
            labels.push(label.exit());
            if depth == 0 { abort!(labels[1], 100) } else { blocks(depth - 1, labels) }
        })
    }

    #[test]
    fn exits_can_be_stored_together() {
        let mut labels = Vec::new();
        assert_eq!(reset!(blocks(5, &mut labels)), 102);
        assert!(
            panic_message(|| reset!(if labels.len() == 6 {
                abort!(labels[0], 0)
            }))
            .contains("cannot reach")
        );
    }

    struct Logger<'p> {
        tag: Tag<'p, String>,
    }

    impl<'p> Logger<'p> {
        fn say(&self, word: &str) {
            shift!(self.tag, |k| format!("{word} {}", k(())))
        }
    }

    struct Emitter<'p, 'a> {
        tag: Tag<'p, Items<'a, char>, Outside<'a>>,
    }

    impl Emitter<'_, '_> {
        fn emit(&self, letter: char) {
            give(self.tag, letter);
        }
    }

    #[test]
    fn handles_wrap_tags() {
        let word = "hello".to_owned();
        let said = reset!(prompt!(|tag| {
            Logger { tag }.say(&word);
            "world".to_owned()
        }));
        assert_eq!(said, "hello world");
        let items = reset!(prompt!(|tag| {
            Emitter { tag }.emit(word.chars().next().unwrap());
            Items::Done
        }));
        assert!(matches!(items, Items::More('h', _)));
    }

    fn product(out: Tag<'_, u64>, factors: &[u64]) -> u64 {
        match factors {
            [] => 1,
            [0, ..] => abort!(out, 0),
            [first, rest @ ..] => first * product(out, rest),
        }
    }

    #[test]
    fn an_escape_allocates_nothing() {
        assert_eq!(allocations(|| reset!(escape!(|out| product(out, &[2, 3, 0, 4])) + 1)), (1, 0));
    }

    fn products(out: Tag<'_, Items<'_, u64>>, count: usize) {
        for _ in 0..count {
            let _guard = Noisy("turn");
            let found = escape!(|done| {
                let _guard = Noisy("body");
                give(out, 7);
                product(done, &[5, 0])
            });
            give(out, found);
        }
    }

    fn drain(count: usize) -> u64 {
        let (mut items, mut digits) = (
            reset!(prompt!(|out| {
                products(out, count);
                Items::Done
            })),
            0,
        );
        while let Items::More(item, k) = items {
            (items, digits) = (k.resume(()), (digits * 10 + item) % 10_000);
        }
        digits
    }

    #[test]
    fn an_escape_works_after_a_resumption_and_allocates_nothing_there() {
        drain(100);
        crate::LOG.with_borrow_mut(Vec::clear);
        let ((digits, few), (_, many)) = (allocations(|| drain(2)), allocations(|| drain(90)));
        assert_eq!((digits, few), (7070, many));
        assert!(events().starts_with("body turn body turn"));
    }

    fn nest(depth: u32, outermost: Tag<'_, u32>) -> u32 {
        if depth == 0 { shift!(outermost, |k| k(0) + 1) } else { 1 + prompt!(|_| nest(depth - 1, outermost)) }
    }

    #[test]
    fn a_shift_crosses_many_prompts() {
        assert_eq!(reset!(prompt!(|outermost| nest(30_000, outermost))), 30_001);
    }

    #[test]
    fn forwarding_to_an_outer_tag_takes_constant_memory() {
        let growth = reset!(prompt!(|outer| prompt!(|inner| {
            let mut sizes = [0; 2];
            for turn in 0..10_000 {
                sizes[usize::from(turn > 10)] = shift!(inner, |k| {
                    let size = control!(outer, |j| j(live_bytes()));
                    k(size)
                });
            }
            sizes[1] - sizes[0]
        })));
        assert_eq!(growth, 0);
    }

    #[derive(Clone)]
    struct Label(Cont<'static, (Label, u32), isize>);

    #[test]
    fn a_loop_of_jumps_takes_constant_memory() {
        let early = Rc::new(Cell::new(0));
        let growth = reset!(move {
            let (label, turn) = capture!(|k: Cont<'static, (Label, u32), isize>| (Label(k), 0));
            if turn == 10 {
                early.set(live_bytes());
            }
            if turn < 100_000 {
                jump!(label.0.clone(), (label, turn + 1));
            }
            live_bytes() - early.get()
        });
        assert_eq!(growth, 0);
    }
}

#[test]
fn an_untagged_shift_leaves_its_prompt_in_reach() {
    let result = reset!(prompt!(|p| {
        let n = shift!(|k: Cont<i32, i32>| k(1) + k(2));
        if n == 1 { abort!(p, 100) } else { n }
    }));
    assert_eq!(result, 102);
}

#[test]
fn an_untagged_shift_passes_through_an_escape_and_a_controls_continuation() {
    assert_eq!(reset!(1 + escape!(|out| 10 + abort!(out, shift!(|k: Cont<i32, i32>| k(k(0)))))), 2);
    let result = reset!(prompt!(|p| {
        control!(p, |k: Cont<(), i32>| 10 * k(()));
        shift!(|k: Cont<i32, i32>| k(k(1)))
    }));
    assert_eq!(result, 100);
}

#[test]
fn an_abort_evaluates_its_value_and_then_drops_what_it_leaves() {
    reset!({
        let _outside = Noisy("outside");
        prompt!(|p| {
            let _first = Noisy("first");
            prompt!(|_| {
                let _second = Noisy("second");
                abort!(p, (log("value"), 1).1)
            })
        });
        log("after");
    });
    assert_eq!(events(), "value second first after outside");
}

#[test]
fn a_shift_across_a_plain_resume_names_both_places_and_drops_all() {
    let line = line!();
    let message = panic_message(|| {
        reset!(prompt!(|outer| {
            let _outer = Noisy("outer");
            prompt!(|inner| {
                let _inner = Noisy("inner");
                shift!(inner, |k: OnceCont<(), i32>| k.resume(()) + 1);
                shift!(outer, |k| k(1) + 1)
            })
        }))
    });
    assert!([6, 7].iter().all(|offset| message.contains(&format!("prompts.rs:{}:", line + offset))), "{message}");
    assert_eq!(events(), "inner outer");
}

#[test]
fn an_abort_across_a_reset_names_both_places() {
    let line = line!();
    let message = panic_message(|| {
        reset!(escape!(|out| {
            reset!({
                let _inner = Noisy("inner");
                abort!(out, Noisy("value"));
            });
            Noisy("never")
        }))
    });
    assert!([3, 5].iter().all(|offset| message.contains(&format!("prompts.rs:{}:", line + offset))), "{message}");
    assert_eq!(events(), "value inner");
}

#[test]
fn an_escapes_tag_cannot_capture() {
    let message = panic_message(|| reset!(escape!(|out| shift!(out, |k| k(1) + 1))));
    assert!(message.contains("only `abort!`"), "{message}");
}

#[cps]
fn twice_to<'p>(tags: &RefCell<Vec<Tag<'p, i32>>>) -> i32 {
    let tag = tags.borrow()[0];
    shift!(tag, |k: Cont<i32, i32>| k(1) + k(2))
}

#[test]
fn a_capture_of_code_that_cannot_be_cloned_is_a_panic() {
    #[cps]
    fn unaware<'p>(tags: &Option<impl AsRef<RefCell<Vec<Tag<'p, i32>>>>>) -> i32 {
        let _guard = Noisy("guard");
        prompt!(|_| twice_to(tags.as_ref().unwrap().as_ref()).cps())
    }

    let message = panic_message(|| reset!(prompt!(|p| unaware(&Some(Box::new(RefCell::new(vec![p])))).cps())));
    assert!(message.contains("#[cps(Answer, multi)]"), "{message}");
    assert_eq!(events(), "guard");
}

#[cps]
mod changing {
    use super::*;

    fn to_text() {
        shift!(|k: OnceCont<(), String>| -> i32 { k(()).len() as i32 })
    }

    fn back() {
        shift!(|k: OnceCont<(), i32>| -> String { k(()).to_string() })
    }

    fn there_and_back(out: Tag<'_, i32>, fault: u32) -> i32 {
        to_text();
        match fault {
            1 => abort!(out, 0),
            2 => crate::quiet_panic(),
            _ => {}
        }
        back();
        1000
    }

    #[test]
    fn a_change_of_answer_type_cannot_pass_a_resumption() {
        let message = panic_message(|| {
            reset!({
                let first = capture!(|k: Cont<usize, String>| k(1).len());
                [first + shift!(|k: Cont<usize, [usize; 3]>| -> String { format!("{:?}", k(2)) }); 3]
            })
        });
        assert!(message.contains("cannot pass the resumption"), "{message}");
    }

    #[test]
    fn nothing_skips_a_change_of_answer_type() {
        assert_eq!(reset!(escape!(|out| there_and_back(out, 0))), 4);
        assert!(panic_message(|| reset!(escape!(|out| there_and_back(out, 1)))).contains("changed the answer type"));
        assert!(panic_message(|| reset!(prompt!(|out| there_and_back(out, 1)))).contains("cannot reach"));
        assert!(crate::panics(|| reset!(
            escape!(|out| cps_runtime::catch_panic!(there_and_back(out, 2)).unwrap_or(0))
        )));
    }
}

#[test]
fn a_generic_handler_asks_no_clone_of_its_results() {
    #[cps]
    fn both<R>(p: Tag<'_, Vec<R>>) -> bool {
        shift!(p, |k: Cont<bool, Vec<R>>| k(true).into_iter().chain(k(false)).collect())
    }

    assert_eq!(reset!(prompt!(|p| vec![both(p).cps()])), [true, false]);
}

#[test]
fn a_static_continuation_takes_its_variables() {
    let slot = Rc::new(Cell::new(None));
    let (shared, step) = (slot.clone(), Box::new(1));
    reset!(prompt!(move |p| {
        let n = shift!(p, |k: OnceCont<'static, i32, i32>| {
            shared.set(Some(k));
            0
        });
        n + *step
    }));
    assert_eq!(slot.take().unwrap().resume(7), 8);
}

#[test]
fn a_lifetime_in_the_answer_type_does_not_bind_what_the_body_borrows() {
    type Outcome = Result<usize, Box<dyn std::error::Error>>;
    let outcome = reset!(escape!(|outer| -> Outcome {
        let text = String::from("local");
        prompt!(|inner| if text.is_empty() {
            abort!(outer, Err("empty".into()))
        } else {
            abort!(inner, Ok(text.len()))
        })
    }));
    assert_eq!(outcome.unwrap(), 5);
}

#[test]
fn the_end_of_a_prompt_may_change_outer_variables() {
    let mut seen = Vec::new();
    reset!(prompt!(|p| {
        let n = shift!(p, |k: Cont<i32, ()>| (1..3).for_each(|n| k(n)));
        seen.push(n);
    }));
    assert_eq!(seen, [1, 2]);
}

#[cps]
mod answered_from_a_loop {
    use super::*;

    fn step(p: &Tag<'_, String>, turn: u32) {
        shift!(*p, |k: OnceCont<(), String>| {
            if turn == 1 {
                shift!(|_| String::from("early"))
            }
            k(())
        })
    }

    fn walk(p: &Tag<'_, String>) {
        for turn in 0..3u32 {
            step(p, turn);
        }
    }

    #[test]
    fn a_tagged_handler_gives_the_answer() {
        let answer: String = reset!(prompt!(|p| {
            walk(&p);
            String::from("done")
        }));
        assert_eq!(answer, "early");
        let answer: String = reset!(prompt!(|p| {
            cps_runtime::wind!((), walk(&p), ());
            String::from("done")
        }));
        assert_eq!(answer, "early");
    }
}
