//! Generators and coroutines.

use crate::counting::allocations;
use crate::{AGES, MOMENT, Noisy, events, log, panic_message, quiet_panic, run};
use cps_runtime::{abort, cps, escape, prompt, shifting, wind};
use cps_std::generator::Resumed::{Returned, Yielded};
use cps_std::generator::{Coroutine, Generator, SendCoroutine, SendGenerator, SendYielder, Yielder};
use cps_std::thread::{Io, TimedOut};

#[cps]
fn count_down(n: u32, out: Yielder<'_, u32>) {
    if n > 0 {
        out.give(n).cps();
        count_down(n - 1, out);
        out.give(n).cps();
    }
}

#[cps(send)]
fn count_up(n: u32, out: SendYielder<'_, u32>) {
    if n > 0 {
        count_up(n - 1, out);
        out.give(n).cps();
    }
}

#[cps]
fn tick(io: Io, out: Yielder<'_, u32>) {
    for n in 0..3 {
        io.sleep(MOMENT).cps();
        out.give(n).cps();
    }
}

#[test]
fn a_generator_runs_only_as_far_as_it_is_asked_and_is_fused() {
    let mut items = Generator::new(shifting!(|out: Yielder<'_, u32>| {
        log("start");
        out.give(1).cps();
        log("end");
    }));
    assert_eq!(events(), "");
    assert_eq!((items.next(), events()), (Some(1), "start".into()));
    assert_eq!((items.next(), events()), (None, "end".into()));
    assert_eq!((items.next(), events()), (None, "".into()));
}

#[test]
fn a_generator_that_borrows_can_be_named_in_a_struct() {
    struct Words<'a>(Generator<'a, &'a str>);

    fn words<'a>(text: &'a str) -> Words<'a> {
        Words(Generator::new(shifting!(move |out: Yielder<'a, &'a str>| {
            for word in text.split(' ') {
                out.give(word).cps();
            }
        })))
    }

    let text = String::from("one two");
    assert_eq!(words(&text).0.collect::<Vec<_>>(), ["one", "two"]);
}

#[test]
fn a_generator_can_recurse_deeper_than_the_native_stack() {
    let items = Generator::new(shifting!(|out| count_down(200_000, out).cps()));
    assert!(items.eq((1..=200_000).rev().chain(1..=200_000)));
    let mut dropped_at_depth = Generator::new(shifting!(|out| count_down(200_000, out).cps()));
    assert_eq!(dropped_at_depth.nth(199_999), Some(1));
}

#[test]
fn an_item_allocates_nothing_at_any_depth() {
    #[cps]
    fn repeat_at(depth: u32, out: Yielder<'_, u32>) {
        if depth > 0 {
            repeat_at(depth - 1, out);
        }
        loop {
            out.give(depth).cps();
        }
    }

    for depth in [0, 10_000] {
        let mut items = Generator::new(shifting!(|out| repeat_at(depth, out).cps()));
        items.nth(1);
        assert_eq!(allocations(|| items.nth(1000)), (Some(0), 0));
    }
}

#[test]
fn dropping_a_generator_drops_its_locals_whether_or_not_it_has_started() {
    for (taken, dropped) in [(0, "taken"), (1, "local taken")] {
        let noisy = Noisy("taken");
        let mut items = Generator::new(shifting!(move |out: Yielder<'_, ()>| {
            let _taken = noisy;
            let _local = Noisy("local");
            out.give(()).cps();
        }));
        assert_eq!((items.by_ref().take(taken).count(), events()), (taken, "".into()));
        drop(items);
        assert_eq!(events(), dropped);
    }
}

#[test]
fn generators_can_nest_deeper_than_the_native_stack() {
    let mut items = Generator::new(shifting!(|out: Yielder<'_, u32>| out.give(0).cps()));
    for _ in 0..50_000 {
        items = Generator::new(shifting!(move |out: Yielder<'_, u32>| {
            for item in items {
                out.give(item + 1).cps();
            }
        }));
    }
    assert_eq!(items.next(), Some(50_000));
}

#[test]
fn items_and_inputs_can_be_large_aligned_and_have_destructors() {
    #[repr(align(64))]
    struct Large([u64; 40], Noisy);

    let mut echo = Coroutine::new(shifting!(|out: Yielder<'_, Large, Large, Large>, mut large: Large| {
        large = out.give(large).cps();
        prompt!(|_| out.give(large).cps())
    }));
    for (turn, name) in (0..).zip(["given", "nested", "returned"]) {
        let Some(Yielded(large) | Returned(large)) = echo.resume(Large([turn; 40], Noisy(name))) else { panic!() };
        assert_eq!((large.0, large.1.0, events()), ([turn; 40], name, "".into()));
        drop(large);
        assert_eq!(events(), name);
    }
    assert_eq!((echo.resume(Large([0; 40], Noisy("unused"))).is_none(), events()), (true, "unused".into()));
}

#[test]
fn gives_mix_with_the_other_operators() {
    let items = Generator::new(shifting!(|out: Yielder<'_, u32>| {
        for turn in 0..2 {
            out.give(turn).cps();
            let left = escape!(|exit| {
                out.give(10).cps();
                abort!(exit, 20)
            });
            out.give(left).cps();
            wind!(log("in"), out.give(30).cps(), log("out"));
        }
    }));
    assert_eq!(items.collect::<Vec<_>>(), [0, 10, 20, 30, 1, 10, 20, 30]);
    assert_eq!(events(), ["in out"; 4].join(" "));
}

#[test]
fn a_panic_reaches_the_caller_and_fuses_the_generator() {
    let mut items = Generator::new(shifting!(|out: Yielder<'_, u32>| {
        let _local = Noisy("local");
        out.give(1).cps();
        quiet_panic();
        out.give(2).cps();
    }));
    assert_eq!(items.next(), Some(1));
    assert_eq!(panic_message(|| items.next()), "quiet");
    assert_eq!((events(), items.next()), ("local".into(), None));
}

#[test]
fn a_handle_that_has_left_its_body_panics() {
    let mut leak = Coroutine::new(shifting!(|out: Yielder<'static, u32, ()>, (): ()| {
        let mut other = Generator::new(shifting!(move |_: Yielder<'_, ()>| out.give(1).cps()));
        other.next();
    }));
    assert!(panic_message(|| leak.resume(())).contains("prompt"));
}

#[test]
fn a_send_generator_goes_on_in_another_thread() {
    let mut items = SendGenerator::new(shifting!(send, |out| count_up(1000, out).cps()));
    assert_eq!(items.next(), Some(1));
    assert!(std::thread::spawn(move || items.eq(2..=1000)).join().unwrap());
}

#[test]
fn a_coroutine_gets_every_value_including_the_first() {
    let mut total = Coroutine::new(shifting!(|out: Yielder<'_, u32, u32, String>, first: u32| {
        let mut sum = first;
        while sum < 10 {
            sum += out.give(sum).cps();
        }
        format!("{sum}")
    }));
    let answers = [3, 4, 5, 6].map(|n| total.resume(n));
    assert_eq!(answers, [Some(Yielded(3)), Some(Yielded(7)), Some(Returned("12".into())), None]);
}

#[test]
fn a_send_coroutine_goes_on_in_another_thread_and_a_panic_fuses_it() {
    let mut echo = SendCoroutine::new(shifting!(send, |out: SendYielder<'_, u32, u32>, first: u32| {
        let second = out.give(first).cps();
        out.give(first + second).cps();
        quiet_panic();
    }));
    assert_eq!(echo.resume(1), Some(Yielded(1)));
    let (answer, mut echo) = std::thread::spawn(move || (echo.resume(2), echo)).join().unwrap();
    assert_eq!(answer, Some(Yielded(3)));
    assert_eq!(panic_message(|| echo.resume(0)), "quiet");
    assert_eq!(echo.resume(0), None);
}

#[test]
fn a_body_that_is_resumed_here_can_give_to_an_outer_generator() {
    let outer = SendGenerator::new(shifting!(send, |outer: SendYielder<'static, u32>| {
        let mut inner = SendGenerator::new(shifting!(send, move |inner: SendYielder<'_, u32>| {
            outer.give(1).cps();
            inner.give(2).cps();
        }));
        while let Some(n) = inner.next_here().cps() {
            outer.give(10 * n).cps();
        }
    }));
    assert_eq!(outer.collect::<Vec<_>>(), [1, 20]);
}

#[test]
fn one_function_can_both_give_and_wait() {
    run(shifting!(|io: Io| {
        io.spawn(shifting!(|| log("other")));
        let mut ticks = Generator::new(shifting!(move |out| tick(io, out).cps()));
        while let Some(n) = ticks.next_here().cps() {
            log(n);
        }
    }));
    assert_eq!(events(), "other 0 1 2");
}

#[test]
fn a_timeout_inside_a_generator_holds_only_while_its_body_runs() {
    run(shifting!(|io: Io| {
        let mut items = Generator::new(shifting!(move |out: Yielder<'_, &str>| {
            let body = shifting!(|| {
                out.give("in").cps();
                io.sleep(AGES).cps();
            });
            assert_eq!(io.timeout(MOMENT, body).cps(), Err(TimedOut));
            out.give("out").cps();
        }));
        while let Some(item) = items.next_here().cps() {
            io.sleep(2 * MOMENT).cps();
            log(item);
        }
    }));
    assert_eq!(events(), "in out");
}

#[test]
fn a_timeout_around_next_here_ends_the_generator() {
    run(shifting!(|io: Io| {
        let mut items = Generator::new(shifting!(move |out: Yielder<'_, ()>| {
            let _local = Noisy("local");
            io.sleep(AGES).cps();
            out.give(()).cps();
        }));
        assert_eq!(io.timeout(MOMENT, shifting!(|| items.next_here().cps())).cps(), Err(TimedOut));
        assert_eq!((events(), items.next()), ("local".into(), None));
    }));
}

#[test]
fn a_wait_under_plain_next_panics_and_leaves_no_timer() {
    run(shifting!(|io: Io| {
        let mut ticks = Generator::new(shifting!(move |out| tick(io, out).cps()));
        assert!(panic_message(|| ticks.next()).contains("resume"));
        io.sleep(5 * MOMENT).cps();
    }));
}

#[test]
fn a_lifetime_that_is_left_out_of_a_handles_items_is_inferred() {
    fn words(text: &str) -> Generator<'_, &str> {
        Generator::new(shifting!(move |out: Yielder<'_, &str>| for word in text.split(' ') {
            out.give(word).cps();
        }))
    }

    let text = String::from("a bc def");
    assert_eq!(words(&text).collect::<Vec<_>>(), ["a", "bc", "def"]);
    let mut whole = Generator::new(shifting!(|out: Yielder<Option<&str>>| out.give(Some(&text)).cps()));
    assert_eq!(whole.next(), Some(Some("a bc def")));

    let mut previous =
        Coroutine::new(shifting!(|out: Yielder<'_, &str, &str, &str>, first: &str| out.give(first).cps()));
    assert_eq!(previous.resume(&text[..1]).and_then(|it| it.yielded()), Some("a"));
}

#[test]
fn other_parameters_of_a_shifting_closure_take_any_lifetime() {
    let mut lengths = Generator::new(shifting!(|out: Yielder<'_, usize>| {
        let count = shifting!(|out: Yielder<'_, usize>, words: Vec<&str>| out.give(words[0].len()).cps());
        for length in 1..3 {
            let word = "x".repeat(length);
            cps_runtime::ShiftingFn::call(&count, (out, vec![&word])).cps();
        }
    }));
    assert_eq!([lengths.next(), lengths.next()], [Some(1), Some(2)]);
}
