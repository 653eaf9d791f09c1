//! Coroutines that are lent a `&mut` for each resumption, and generators whose items borrow their locals.

use crate::counting::allocations;
use crate::{MOMENT, Noisy, events, log, panic_message, quiet_panic, run};
use cps_runtime::{OnceCont, cps, prompt, shift, shifting, wind};
use cps_std::generator::Resumed::{Returned, Yielded};
use cps_std::generator::{
    Coroutine, Generator, Lent, MultiCoroutine, MultiYielder, SendCoroutine, SendYielder, Yielder,
};
use cps_std::generator::{Lendable, LendingGenerator, LendingYielder, SendLendingGenerator, SendLendingYielder};
use cps_std::generator::{SendMultiCoroutine, SendMultiYielder};
use cps_std::thread::Io;
use std::cell::Cell;
use std::fmt::Write;

#[test]
fn each_resumption_sees_what_was_lent_to_it() {
    let mut writer = Coroutine::new(shifting!(|out: Yielder<'_, (), _, u32>, text: Lent<dyn Write>| {
        for turn in 0..2 {
            text.with(|text| write!(text, "{turn}")).unwrap();
            out.give(()).cps();
        }
        7
    }));
    let (mut first, mut second) = (String::new(), String::from(">"));
    assert_eq!(writer.resume_with(&mut first), Some(Yielded(())));
    assert_eq!(writer.resume_with(&mut second), Some(Yielded(())));
    assert_eq!(writer.resume_with(&mut first), Some(Returned(7)));
    assert_eq!(writer.resume_with(&mut first), None);
    assert_eq!([first, second], ["0", ">1"]);
}

#[test]
fn a_handle_that_has_leaked_reaches_nothing() {
    let mut leak = Coroutine::new(shifting!(|out: Yielder<'_, Lent<u32>, _>, number: Lent<u32>| {
        out.give(number).cps();
        number.with(|_| quiet_panic());
    }));
    let Some(Yielded(number)) = leak.resume_with(&mut 1) else { panic!("it gives its handle") };
    let is_refused = || panic_message(|| number.with(|it| *it)).contains("nothing is lent");
    assert!(is_refused());
    assert!(Lent::new().lend(&mut 2_u32, is_refused));
    assert!(number.lend(&mut 3, || std::thread::scope(|scope| scope.spawn(is_refused).join().unwrap())));
    assert_eq!(panic_message(|| leak.resume_with(&mut 4)), "quiet");
    assert!(is_refused());
}

#[test]
fn a_loan_has_one_user_at_a_time() {
    let number = Lent::new();
    number.lend(&mut 1, || {
        assert!(panic_message(|| number.with(|_| number.with(|_| ()))).contains("inside another `with`"));
        assert_eq!(number.with(|it| *it), 1);
    });
}

#[test]
fn a_script_can_lend_the_world_on_and_an_inner_one_can_use_both() {
    let mut outer = Coroutine::new(shifting!(|out: Yielder<'_, (), _>, world: Lent<Vec<u32>>| {
        let mut inner = Coroutine::new(shifting!(move |out: Yielder<'_, (), _>, number: Lent<u32>| {
            number.with(|number| world.with(|world| world.push(*number)));
            out.give(()).cps();
            number.with(|number| *number += 1);
        }));
        inner.resume_with(&mut 5);
        out.give(()).cps();
        world.with(|world| inner.resume_with(&mut world[0]));
    }));
    let mut world = Vec::new();
    while outer.resume_with(&mut world).is_some() {}
    assert_eq!(world, [6]);
}

#[test]
fn forks_each_use_the_world_that_they_are_lent() {
    let mut script = MultiCoroutine::new(shifting!(multi, |out: MultiYielder<'_, (), _>, world: Lent<u32>| {
        let mut seen = Vec::new();
        loop {
            world.with(|world| seen.push(*world));
            world.with(|world| *world = seen.iter().sum());
            out.give(()).cps();
        }
    }));
    script.resume_with(&mut 1);
    let (mut fork, mut worlds) = (script.clone(), [10, 20]);
    script.resume_with(&mut worlds[0]);
    fork.resume_with(&mut worlds[1]);
    assert_eq!(worlds, [11, 21]);
}

#[test]
fn a_send_coroutine_is_lent_on_each_thread() {
    let mut script = SendCoroutine::new(shifting!(send, |out: SendYielder<'_, (), _>, world: Lent<u32>| {
        let first = world.with(|world| *world);
        out.give(()).cps();
        world.with(|world| *world += first);
    }));
    script.resume_with(&mut 1);
    let mut world = 10;
    std::thread::scope(|scope| _ = scope.spawn(|| script.resume_with(&mut world)));
    assert_eq!(world, 11);
}

#[test]
fn a_generator_can_be_lent_to_without_allocating() {
    let source = Lent::<[u32]>::new();
    let mut sums = Generator::new(shifting!(move |out: Yielder<'_, u32>| loop {
        out.give(source.with(|numbers| numbers.iter().sum())).cps();
    }));
    assert_eq!(source.lend(&mut [1, 2], || sums.next()), Some(3));
    assert_eq!(allocations(|| source.lend(&mut [4], || sums.next())), (Some(4), 0));
}

#[test]
fn loans_on_two_native_stacks_can_end_in_any_order() {
    let (older, newer) = (Lent::new(), Lent::new());
    let mut stackful = corosensei::Coroutine::new(move |out, ()| {
        newer.lend(&mut 2, || {
            out.suspend(());
            newer.with(|it| *it)
        })
    });
    older.lend(&mut 1, || stackful.resume(()));
    assert!(panic_message(|| older.with(|it| *it)).contains("nothing is lent"));
    assert_eq!(stackful.resume(()).as_return(), Some(2));
}

#[cps]
fn spell(word: &mut String, more: usize, out: LendingYielder<'_, &str>) {
    if more == 0 {
        return out.give(word).cps();
    }
    for letter in ['a', 'b'] {
        word.push(letter);
        spell(word, more - 1, out);
        word.pop();
    }
}

#[test]
fn an_item_can_borrow_a_local_from_many_calls_down() {
    let mut words = LendingGenerator::new(shifting!(|out| spell(&mut String::new(), 2, out).cps()));
    while let Some(word) = words.next() {
        log(word);
    }
    assert_eq!((events(), words.next()), ("aa ab ba bb".into(), None));
}

#[test]
fn a_function_can_return_a_lending_generator_over_generic_or_borrowed_input() {
    fn windows<'a, T: 'a>(items: impl Iterator<Item = T> + 'a) -> LendingGenerator<'a, &'a [T]> {
        LendingGenerator::new(shifting!(move |out: LendingYielder<'a, &'a [T]>| {
            let mut window = Vec::new();
            for item in items {
                window.push(item);
                if window.len() == 2 {
                    out.give(&window).cps();
                    window.remove(0);
                }
            }
        }))
    }

    let text = String::from("a b c");
    let mut pairs = windows(text.split(' '));
    while let Some(pair) = pairs.next() {
        log(pair.concat());
    }
    assert_eq!(events(), "ab bc");
}

#[test]
fn a_send_body_can_hold_a_lending_generator_and_a_forkable_one() {
    let mut outer = SendCoroutine::new(shifting!(send, |out: SendYielder<'_, usize>, ()| {
        let mut words = SendLendingGenerator::new(shifting!(send, |out: SendLendingYielder<'_, &str>| {
            out.give(&"word".repeat(2)).cps();
        }));
        let mut script =
            SendMultiCoroutine::new(shifting!(multi, send, |_: SendMultiYielder<'_, (), _>, n: Lent<usize>| {
                n.with(|n| *n += 1)
            }));
        while let Some(word) = words.next_here().cps() {
            let mut length = word.len();
            out.give(length).cps();
            script.resume_with(&mut length);
            out.give(length).cps();
        }
    }));
    assert_eq!([outer.resume(()), outer.resume(())], [Some(Yielded(8)), Some(Yielded(9))]);
}

#[test]
fn an_item_can_be_a_temporary_or_a_mutable_borrow() {
    let mut buffers = LendingGenerator::new(shifting!(|out: LendingYielder<'_, &mut [u8]>| {
        let mut buffer = [1, 2];
        out.give(&mut buffer).cps();
        out.give(&mut buffer.repeat(2)).cps();
    }));
    buffers.next().unwrap().reverse();
    assert_eq!(buffers.next().unwrap(), [2, 1, 2, 1]);
}

#[test]
fn an_item_of_the_users_type_is_dropped_before_what_it_borrows() {
    struct Guard<'x>(&'x Noisy);

    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            log(format!("guard-of-{}", self.0.0));
        }
    }

    impl Lendable for Guard<'_> {
        type For<'x>
            = Guard<'x>
        where
            Self: 'x;

        fn shorten<'short, 'long: 'short>(item: Guard<'long>) -> Guard<'short>
        where
            Self: 'long,
        {
            item
        }
    }

    let mut guards = LendingGenerator::new(shifting!(|out: LendingYielder<'_, Guard<'_>>| {
        let local = Noisy("local");
        out.give(Guard(&local)).cps();
        wind!((), out.give(Guard(&local)).cps(), quiet_panic());
    }));
    drop(guards.next());
    assert_eq!(events(), "guard-of-local");
    assert_eq!(panic_message(|| guards.next().is_some()), "quiet");
    assert_eq!((events(), guards.next().is_none()), ("local".into(), true));
}

#[test]
fn an_item_can_borrow_from_inside_an_inner_prompt() {
    let mut items = LendingGenerator::new(shifting!(|out: LendingYielder<'_, &str>| {
        let outer = String::from("outer");
        prompt!(|_| {
            let inner = String::from("inner");
            out.give(&inner).cps();
            out.give(&outer).cps();
        });
    }));
    assert_eq!(items.next(), Some("inner"));
    assert_eq!(items.next(), Some("outer"));
    assert_eq!(items.next(), None);
}

#[test]
fn an_item_stays_with_its_frames_when_a_plain_shift_resumes_them() {
    let handled = Cell::new(false);
    let handled = &handled;
    let mut items = LendingGenerator::new(shifting!(move |out: LendingYielder<'_, &str>| {
        let local = String::from("local");
        shift!(|k: OnceCont<'_, (), _>| {
            let step = k(());
            handled.set(true);
            step
        });
        out.give(&local).cps();
        out.give(&local[1..]).cps();
    }));
    assert_eq!((items.next(), handled.get()), (Some("local"), true));
    assert_eq!(items.next(), Some("ocal"));
}

#[test]
fn a_lending_generator_can_wait() {
    run(shifting!(|io: Io| {
        let mut lines = LendingGenerator::new(shifting!(move |out: LendingYielder<'_, &str>| {
            let mut line = String::new();
            for letter in ['a', 'b'] {
                io.sleep(MOMENT).cps();
                line.push(letter);
                out.give(&line).cps();
            }
        }));
        while let Some(line) = lines.next_here().cps() {
            io.sleep(MOMENT).cps();
            log(line);
        }
    }));
    assert_eq!(events(), "a ab");
}

#[test]
fn a_send_lending_generator_goes_on_in_another_thread() {
    let mut items = SendLendingGenerator::new(shifting!(send, |out: SendLendingYielder<'_, &[u32]>| {
        let mut numbers = vec![1];
        out.give(&numbers).cps();
        numbers.push(2);
        out.give(&numbers).cps();
    }));
    assert_eq!(items.next(), Some(&[1][..]));
    assert_eq!(std::thread::spawn(move || items.next().map(<[u32]>::to_vec)).join().unwrap(), Some(vec![1, 2]));
}

#[test]
fn an_item_may_be_a_standard_type_with_borrows_in_it() {
    type Row<'x> = std::io::Result<(usize, Vec<&'x str>, Option<&'x mut u32>, [std::borrow::Cow<'x, str>; 1])>;
    let mut rows = LendingGenerator::new(shifting!(|out: LendingYielder<'_, Row<'_>>| {
        let mut seen = 0;
        for (number, line) in ["a,b", "c"].into_iter().enumerate() {
            let line = line.to_uppercase();
            out.give(Ok((number, line.split(',').collect(), Some(&mut seen), [line.as_str().into()]))).cps();
        }
        out.give(Err(std::io::Error::other(format!("{seen} fields")))).cps();
    }));
    let mut shown = Vec::new();
    while let Some(row) = rows.next() {
        shown.push(row.map_or_else(
            |error| error.to_string(),
            |(number, fields, seen, [line])| {
                *seen.unwrap() += fields.len() as u32;
                format!("{number} {fields:?} {line}")
            },
        ));
    }
    assert_eq!(shown, [r#"0 ["A", "B"] A,B"#, r#"1 ["C"] C"#, "3 fields"]);
}

#[test]
fn a_guard_that_uses_the_loan_can_be_dropped_with_its_suspended_body() {
    struct Busy(Lent<u32>);

    impl Drop for Busy {
        fn drop(&mut self) {
            self.0.with(|busy| *busy -= 1);
        }
    }

    let (lent, mut busy) = (Lent::<u32>::new(), 0);
    let mut script = Generator::new(shifting!(|out: Yielder<'_, ()>| {
        lent.with(|busy| *busy += 1);
        let _busy = Busy(lent);
        out.give(()).cps();
    }));
    lent.lend(&mut busy, || script.next());
    assert_eq!(busy, 1);
    lent.lend(&mut busy, || drop(script));
    assert_eq!(busy, 0);
}
