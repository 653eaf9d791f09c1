//! `wind!`, `finally!` and `catch_panic!`.

use crate::{Noisy, events, log, panics, quiet_panic};
use cps_runtime::{Cont, OnceCont, Tag, abort, capture, catch_panic, cps, escape, finally, prompt, reset, shift, wind};

#[cps]
mod cases {
    use super::*;

    fn in_place() {
        shift!(|k| {
            log("handler");
            k(())
        })
    }

    fn wound(body: impl FnOnce()) {
        wind!(log("in"), wind!(log("(in"), body(), log("out)")), log("out"))
    }

    #[test]
    fn a_handler_in_place_leaves_only_the_winds_under_its_prompt() {
        reset!(wound(|| in_place()));
        assert_eq!(events(), "in (in out) out handler in (in out) out");
        reset!(wind!(log("in"), prompt!(|_| in_place()), log("out")));
        assert_eq!(events(), "in handler out");
        reset!(prompt!(|p| wind!(log("in"), prompt!(|_| shift!(p, |k| k(log("handler")))), log("out"))));
        assert_eq!(events(), "in out handler in out");
    }

    #[test]
    fn a_panic_and_an_abort_are_ways_out() {
        assert!(panics(|| reset!(wind!(
            log("in"),
            {
                let _local = Noisy("local");
                in_place();
                quiet_panic()
            },
            log("out")
        ))));
        assert_eq!(events(), "in out handler in local out");
        reset!(escape!(|out| wind!(
            log("in"),
            {
                let _local = Noisy("local");
                abort!(out, ())
            },
            log("out")
        )));
        assert_eq!(events(), "in local out");
    }

    fn park() -> Noisy {
        shift!(|k: OnceCont<'static, Noisy, Parked>| Parked(Some(k)))
    }

    struct Parked(Option<OnceCont<'static, Noisy, Parked>>);

    #[test]
    fn dropping_a_continuation_runs_only_its_clean_up() {
        let parked = reset!(wind!(
            log("in"),
            finally!(
                {
                    park();
                    Parked(None)
                },
                log("clean")
            ),
            log("out")
        ));
        log("parked");
        drop(parked);
        assert_eq!(events(), "in out parked clean");
    }

    #[test]
    fn a_before_or_after_that_panics_drops_all_once() {
        let mut entries = 0;
        let parked = reset!(move {
            let _outer = Noisy("outer");
            wind!({ entries += 1; if entries == 2 { quiet_panic() } }, { let _inner = Noisy("inner"); park(); }, log("out"));
            Parked(None)
        });
        assert!(panics(|| parked.0.unwrap().resume(Noisy("value"))));
        assert_eq!(events(), "out inner outer value");
        let kept = Noisy("handler");
        assert!(panics(|| reset!(wind!(
            (),
            {
                let _inner = Noisy("inner");
                shift!(|k| {
                    k(());
                    drop(kept)
                })
            },
            quiet_panic()
        ))));
        assert_eq!(events(), "handler inner");
    }

    macro_rules! ensure {
        ($test:expr) => {
            if !$test {
                return Err("ensured");
            }
        };
    }

    fn exits(limit: Option<u32>) -> Result<u32, &'static str> {
        let (mut depth, mut total) = (0, 0);
        'outer: for n in 1.. {
            wind!(
                depth += 1,
                {
                    in_place();
                    if n == 2 {
                        continue;
                    }
                    ensure!(n < 5);
                    total += n;
                    if n == limit.ok_or("no limit")? {
                        break 'outer;
                    }
                },
                depth -= 1
            );
        }
        Ok(total + depth)
    }

    #[test]
    fn exits_pass_through_a_wind() {
        assert_eq!(
            [Some(3), Some(9), None].map(|limit| reset!(exits(limit))),
            [Ok(4), Err("ensured"), Err("no limit")]
        );
    }

    fn cleaned(fails: bool) -> Option<u32> {
        let name = "clean".to_owned();
        let n = finally!(
            {
                in_place();
                (!fails).then_some(1)?
            },
            log(if name == "clean" { "clean" } else { "" })
        );
        log("after");
        Some(n)
    }

    #[test]
    fn a_clean_up_runs_on_every_exit() {
        assert_eq!([false, true].map(|fails| reset!(cleaned(fails))), [Some(1), None]);
        assert_eq!(events(), "handler clean after handler clean");
    }

    #[test]
    fn a_capture_does_not_leave() {
        let sum = reset!(wind!(
            log("in"),
            1 + capture!(|k: Cont<i32, i32>| {
                log("copy");
                k(10)
            }),
            log("out")
        ));
        assert_eq!((sum, &*events()), (12, "in copy in out out"));
    }

    fn risky(p: Tag<'_, Vec<bool>>) -> u32 {
        let mut local = Noisy("local");
        let n = shift!(p, |k: Cont<u32, Vec<bool>>| [k(0), k(1)].concat());
        local.0 = "copy";
        if n == 0 { quiet_panic() } else { n }
    }

    #[test]
    fn a_panic_is_caught_in_each_resumption() {
        assert_eq!(reset!(prompt!(|p| vec![catch_panic!(risky(p)).is_ok()])), [false, true]);
        assert_eq!(events(), "copy copy local");
    }

    #[test]
    fn a_handler_is_outside_the_catch() {
        let fails = || true;
        assert!(panics(|| reset!(
            catch_panic!(shift!(|k| {
                assert!(!fails());
                k(())
            }))
            .is_ok()
        )));
        assert!(panics(|| reset!(
            catch_panic!(shift!(|k| {
                let ok: bool = k(());
                if ok {
                    quiet_panic()
                }
                ok
            }))
            .is_ok()
        )));
    }

    fn caught(n: Option<u32>) -> Option<bool> {
        Some(
            catch_panic!({
                in_place();
                if n? == 0 {
                    quiet_panic()
                }
            })
            .is_err(),
        )
    }

    #[test]
    fn exits_pass_through_a_catch() {
        assert_eq!([None, Some(0), Some(1)].map(|n| reset!(caught(n))), [None, Some(true), Some(false)]);
    }

    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            quiet_panic()
        }
    }

    fn leave_past_a_bomb(out: Tag<'_, Noisy>, pauses: bool) -> Noisy {
        let (_first, _bomb) = (Noisy("first"), Bomb);
        if pauses {
            shift!(|k: OnceCont<(), bool>| !k(()));
        }
        abort!(out, Noisy("value"))
    }

    #[test]
    fn a_destructor_that_panics_cancels_an_abort() {
        for pauses in [false, true] {
            let is_caught = reset!(catch_panic!(escape!(|out| leave_past_a_bomb(out, pauses))).is_err());
            let mut dropped: Vec<_> = events().split(' ').map(str::to_owned).collect();
            dropped.sort();
            assert_eq!((is_caught, dropped.join(" ")), (!pauses, "first value".to_owned()));
        }
    }
}

mod refused {
    use super::*;
    use cps_runtime::{Outside, resume};

    type Outer = Tag<'static, ()>;

    struct Paused(Option<OnceCont<'static, Outer, Paused>>);

    #[cps('static, Paused, multi)]
    fn copies() -> Paused {
        let p: Outer = shift!(|k: OnceCont<'static, Outer, Paused>| Paused(Some(k)));
        let _local = Noisy("local");
        wind!(log("in"), wind!(log("(in"), capture!(p, |_: Cont<'static, (), ()>| ()), log("out)")), log("out"));
        Paused(None)
    }

    #[cps]
    fn one_shot(k: OnceCont<'static, Outer, Paused>, p: Outer) {
        resume!(k, p);
    }

    #[test]
    fn a_capture_that_is_refused_leaves_its_winds() {
        let k = reset!(copies()).0.unwrap();
        let message = crate::panic_message(|| {
            reset!(prompt!(move |p: Tag<'_, (), Outside<'static>>| one_shot(k, p.unscoped()).cps()))
        });
        assert!(message.contains("cannot capture"), "{message}");
        assert_eq!(events(), "in (in out) out local");
    }
}

#[test]
fn a_handler_in_place_leaves_a_wind_that_its_prompt_was_resumed_in() {
    use cps_runtime::{OnceCont, control, prompt, reset, shift, wind};

    let events = std::cell::RefCell::new(String::new());
    let say = |event| events.borrow_mut().push(event);
    reset!(prompt!(|tag| {
        control!(tag, |k: OnceCont<(), ()>| wind!(say('<'), k(()), say('>')));
        shift!(|k: OnceCont<(), ()>| {
            say('h');
            k(())
        });
    }));
    assert_eq!(*events.borrow(), "<>h<>");
}
