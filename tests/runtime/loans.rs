//! Loans, lenders and parked frames. Misusing them is a panic or an abort, never undefined behaviour.

use crate::misuse::aborts;
use crate::{Noisy, events, panics, quiet_panic};
use cps_runtime::__private::a::{lend, prompt, segment, then};
use cps_runtime::__private::*;
use cps_runtime::{Cont, OnceCont};
use std::any::Any;
use std::cell::Cell;
use std::cell::RefCell;
use std::rc::Rc;

type Cx<'k, 's, M = Multi> = EnclosingReset<'k, 's, 'static, usize, usize, M>;

/// Lends the part of `$source` that `$find` gives to `$body`, and then drops the source.
macro_rules! lend_one {
    ($cx:ident, $mode:expr, $source:expr, |$whole:ident| $find:expr, |$loan:pat_param, $inner:pat_param| $body:expr) => {{
        let (source, parts) = ($source, (Part::<_, Wanted>::NEW, ()));
        then(
            $cx,
            $mode,
            (),
            |cx| {
                lend::<1, _, _, _, _, _, _, _, _>(
                    cx,
                    source,
                    parts,
                    Steps(0),
                    |$whole, found| found.put($find),
                    |loans, $inner| {
                        let $loan = loans.0.split().0;
                        $body
                    },
                )
            },
            |(), (_, value), cx| ret(value, cx),
        )
    }};
}

/// Runs `body` in a reset, with a loan of all of `value`.
fn lending<T: Clone + 'static>(
    value: T,
    body: impl for<'k, 's> FnOnce(Loan<'s, T>, Cx<'k, 's>) -> Step<'k, 's, usize>,
) -> usize {
    reset(|cx| lend_one!(cx, Multi, PerBranch::new(value, &cx), |whole| whole, |loan, cx| body(loan, cx)))
}

fn twice<'k, 's>(cx: Cx<'k, 's>) -> Step<'k, 's, ()> {
    shift(|k: Cont<(), usize>| k.resume(()) + k.resume_last(()), cx)
}

#[track_caller]
fn assert_refused(misuse: impl FnOnce() -> usize) {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(misuse)).expect_err("it panics");
    assert!(panic.downcast_ref::<&str>().is_some_and(|message| message.contains("out of reach, or in use")));
}

#[test]
fn two_uses_at_once_panic() {
    assert_refused(|| lending(1, |loan, cx| ret(*loan.leak(&cx) + *loan.leak(&cx), cx)));
    assert_refused(|| {
        lending(1, |loan, cx| {
            let (first, second) = (Hold::new(&cx), Hold::new(&cx));
            ret(*loan.write(&first, &cx).0 + *loan.read(&second, &cx), cx)
        })
    });
}

#[test]
fn giving_back_another_reference_panics() {
    assert_refused(|| {
        lending([1], |loan, cx| {
            lend_one!(cx, Multi, loan, |whole| &mut whole[..], |part, cx| {
                part.give_back(&mut part.leak(&cx)[..0], &cx);
                ret(0, cx)
            })
        })
    });
}

#[test]
fn giving_back_some_of_a_slice_of_units_panics() {
    assert_refused(|| {
        lending([(); 2], |loan, cx| {
            lend_one!(cx, Multi, loan, |whole| &mut whole[..], |part, cx| {
                part.give_back(&mut part.leak(&cx)[..1], &cx);
                ret(0, cx)
            })
        })
    });
}

#[test]
fn giving_back_a_field_that_fills_a_receiver_panics() {
    assert_refused(|| {
        lending((1u8, ()), |loan, cx| {
            lend_one!(cx, Multi, loan, |whole| whole as &mut dyn Any, |part, cx| {
                part.give_back_receiver(&mut part.leak(&cx).downcast_mut::<(u8, ())>().unwrap().0, &cx);
                ret(0, cx)
            })
        })
    });
}

#[test]
fn a_lender_that_is_cloned_without_its_root_does_not_keep_a_stale_pointer() {
    assert_refused(|| {
        lending(vec![42], |root, cx| {
            prompt(
                move |tag, cx| {
                    let (tag, cx) = (tag.tag(), cx.narrow(Multi));
                    lend_one!(cx, Multi, root, |list| list, |list, cx| {
                        then(
                            cx,
                            Multi,
                            (),
                            move |cx| {
                                lend_one!(cx, Multi, list, |list| &mut list[0], |first, cx| {
                                    then(
                                        cx,
                                        Multi,
                                        (),
                                        move |cx| {
                                            shift_to_shifting::<false, _, _, _, _>(
                                                tag,
                                                |k: Cont<(), usize>, cx| {
                                                    let again = k.clone();
                                                    then(
                                                        cx,
                                                        Multi,
                                                        (),
                                                        move |cx| resume(k, (), Multi, cx),
                                                        move |(), _, cx| resume(again, (), Multi, cx.narrow(Multi)),
                                                    )
                                                },
                                                cx,
                                            )
                                        },
                                        move |(), (), cx| ret(*first.read(&Hold::new(&cx), &cx), cx),
                                    )
                                })
                            },
                            move |(), first: usize, cx| {
                                *list.write(&Hold::new(&cx), &cx).0 = vec![first; 100];
                                shift(|_: Cont<usize, usize>| 0, cx)
                            },
                        )
                    })
                },
                Multi,
                cx,
            )
        })
    });
}

#[test]
fn closing_a_hold_that_still_writes_panics() {
    assert_refused(|| {
        lending(1, |loan, cx| {
            let hold = Hold::new(&cx);
            let (part, _writing) = loan.write(&hold, &cx);
            hold[MayBorrow].close();
            ret(*part, cx)
        })
    });
}

#[test]
fn a_loan_does_not_reach_into_another_reset() {
    assert_refused(|| lending(1, |loan, cx| ret(reset(|inner| ret(*loan.leak(&inner), inner)), cx)));
}

#[test]
fn forking_with_a_leaked_loan_panics() {
    assert_refused(|| {
        lending(Noisy("local"), |loan, cx| {
            loan.leak(&cx);
            then(cx, Multi, (), twice, |(), (), cx| ret(0, cx))
        })
    });
    assert_eq!(events(), "local");
}

#[test]
fn forking_with_an_open_hold_aborts() {
    aborts("in use when a shift captured", || {
        lending(1, |loan, cx| {
            let hold = Hold::new(&cx);
            loan.read(&hold, &cx);
            std::mem::forget(hold);
            then(cx, Multi, (), twice, |(), (), cx| ret(0, cx))
        })
    });
}

#[test]
fn a_clone_that_panics_leaves_the_loan_usable() {
    struct Brittle(Rc<Cell<bool>>, Vec<usize>, #[expect(dead_code)] Noisy);

    impl Clone for Brittle {
        fn clone(&self) -> Self {
            if self.0.take() {
                quiet_panic();
            }
            Self(self.0.clone(), self.1.clone(), Noisy("clone"))
        }
    }

    let total = lending(Brittle(Rc::new(Cell::new(true)), vec![1], Noisy("original")), |loan, cx| {
        lend_one!(cx, Multi, loan, |whole| &mut whole.1[0], |part, cx| {
            then(cx, Multi, (), twice, move |(), (), cx| {
                let failed = panics(|| *part.write(&Hold::new(&cx), &cx).0 += 1);
                let value = *part.read(&Hold::new(&cx), &cx);
                ret(if failed { 10 * value } else { value }, cx)
            })
        })
    });
    assert_eq!((total, &*events()), (12, "clone original"));
}

#[test]
fn a_segment_cannot_leave_while_a_call_has_its_context() {
    reset(|cx: Cx<SendMulti>| {
        segment(cx, |mut segment| {
            let brief = segment.brief();
            assert!(panics(|| segment.left::<String>()));
            ret(0, brief)
        })
    });
}

#[test]
#[allow(coherence_leak_check)]
fn a_local_is_dropped_as_the_supertype_that_it_was_given() {
    trait Named {
        const NAME: &str;
    }

    impl Named for fn(&u8) {
        const NAME: &str = "any lifetime";
    }

    impl Named for fn(&'static u8) {
        const NAME: &str = "static";
    }

    #[derive(Clone)]
    struct Callback<F: Named>(F);

    impl<F: Named> Drop for Callback<F> {
        fn drop(&mut self) {
            crate::log(F::NAME);
        }
    }

    reset(|cx: Cx<SendMulti>| {
        let general = PerBranch::new(Callback::<fn(&u8)>(|_| {}), &cx);
        let mut special: PerBranch<Callback<fn(&'static u8)>, _> = general;
        special.0 = |_| {};
        ret(0, cx)
    });
    assert_eq!(events(), "static");
}

#[test]
fn a_hold_that_outlives_its_branch_aborts() {
    aborts("in use when its owner ended", || {
        lending(1, |loan, cx| {
            let shared = Rc::new(Hold::new(&cx));
            then(cx, Multi, (), twice, move |(), (), cx| ret(*loan.write(&shared, &cx).0, cx))
        })
    });
}

#[test]
fn a_copy_of_a_lender_cannot_take_a_part_that_is_in_use() {
    fn capture<'k, 's>(
        loan: Loan<'s, usize>,
        handler: impl FnOnce(Cont<'s, (), usize>) -> usize + 's,
        cx: Cx<'k, 's>,
    ) -> Step<'k, 's, usize> {
        prompt(
            |_, cx| {
                lend_one!(cx, Multi, loan, |whole| whole, |part, cx| {
                    then(cx, Multi, (), |cx| shift(handler, cx), move |(), (), cx| ret(*part.leak(&cx), cx))
                })
            },
            Multi,
            cx,
        )
    }

    assert_refused(|| {
        lending(1, |loan, cx| {
            let kept = Rc::new(RefCell::new(None));
            let keep = Rc::clone(&kept);
            let handler = move |k| keep.replace(Some(k)).map_or(0, |_| 0);
            then(
                cx,
                Multi,
                (),
                |cx| capture(loan, handler, cx),
                move |(), _, cx| {
                    let k = kept.take().unwrap();
                    then(
                        cx,
                        Multi,
                        (k.clone(),),
                        |cx| resume(k, (), Multi, cx),
                        move |(k,), _, cx| {
                            let _in_use = loan.leak(&cx);
                            resume(k, (), Multi, cx)
                        },
                    )
                },
            )
        })
    });
}

#[test]
fn a_lender_that_may_be_sent_cannot_share_a_local_that_may_not() {
    assert_refused(|| {
        lending(1, |loan, cx| {
            prompt(
                |_, cx| {
                    lend_one!(cx, SendMulti, loan, |whole| whole, |part, cx| {
                        let cx = cx.narrow(Multi);
                        ret(*part.share(&cx), cx)
                    })
                },
                Multi,
                cx,
            )
        })
    });
}

#[test]
fn a_leaked_part_may_outlive_its_branch() {
    /// Each branch reads what the one before it borrowed.
    fn grow<'k, 's>(text: Loan<'s, String>, cx: Cx<'k, 's>) -> Step<'k, 's, usize> {
        let stash = Rc::new(Cell::new("a!"));
        then(cx, Multi, (), twice, move |(), (), cx| {
            assert_eq!(stash.get(), "a!");
            let text = text.leak(&cx);
            text.push('!');
            stash.set(text);
            ret(stash.get().len(), cx)
        })
    }

    let whole = lending(String::from("a"), grow);
    let part = lending([String::from("a")], |texts, cx| {
        lend_one!(cx, Multi, texts, |all| &mut all[0], |text, cx| grow(text, cx))
    });
    assert_eq!((whole, part), (4, 4));
}

#[test]
fn a_shared_part_may_outlive_its_branch() {
    lending(Noisy("dropped"), |loan, cx| {
        let stash = Rc::new(Cell::new(None));
        then(cx, Multi, (), twice, move |(), (), cx| {
            loan.write(&Hold::new(&cx), &cx);
            // Of the first branch, only the clone that its lender gave back has gone.
            let earlier = stash.replace(Some(loan.share(&cx)));
            assert_eq!(events(), earlier.map_or("", |earlier: &Noisy| earlier.0));
            ret(0, cx)
        })
    });
    assert_eq!(events(), "dropped dropped dropped");
}

#[test]
fn the_last_branch_finds_its_parts_again() {
    /// Cloning it moves its contents.
    struct Restless(RefCell<Box<usize>>);

    impl Clone for Restless {
        fn clone(&self) -> Self {
            Self(RefCell::new(self.0.replace_with(|old| old.clone())))
        }
    }

    let total = lending(Restless(RefCell::new(Box::new(0))), |loan, cx| {
        lend_one!(cx, Multi, loan, |whole| &mut **whole.0.get_mut(), |part, cx| {
            then(cx, Multi, (), twice, move |(), (), cx| {
                let hold = Hold::new(&cx);
                let count = part.write(&hold, &cx).0;
                *count += 1;
                ret(*count, cx)
            })
        })
    });
    assert_eq!(total, 2);
}

#[test]
fn frames_are_dropped_before_a_lender_that_refuses_to_resume() {
    struct Reader<'a>(&'a Noisy);

    impl Drop for Reader<'_> {
        fn drop(&mut self) {
            crate::log(if self.0.0 == "first" { "read" } else { "garbage" });
        }
    }

    /// Returns a continuation whose frame has a `&` to a value that only its lender keeps alive.
    fn suspend<'k, 's>(
        loan: Loan<'s, Noisy>,
        handler: impl FnOnce(OnceCont<'s, (), usize>) -> usize + 's,
        cx: Cx<'k, 's, Once>,
    ) -> Step<'k, 's, usize> {
        prompt(
            |_, cx| {
                lend_one!(cx, Once, loan, |whole| whole, |part, cx| {
                    let reader = Reader(part.share(&cx));
                    then(cx, Once, (reader,), |cx| shift(handler, cx), |_, (), cx| ret(0, cx))
                })
            },
            Once,
            cx,
        )
    }

    assert_refused(|| {
        reset(|cx: Cx<SendMulti>| {
            let cx = cx.narrow(Multi);
            let local = PerBranch::new((Noisy("first"), 0), &cx);
            let parts = (Part::<_, Wanted>::NEW, (Part::<_, Wanted>::NEW, ()));
            then(
                cx,
                Multi,
                (),
                |cx| {
                    lend::<2, _, _, _, _, _, _, _, _>(
                        cx,
                        local,
                        parts,
                        Steps(0),
                        |whole, found| found.put(&mut whole.0).put(&mut whole.1),
                        |loans, cx: Cx<Multi>| {
                            let (noisy, rest) = loans.0.split();
                            let number = rest.split().0;
                            let kept = Rc::new(RefCell::new(None));
                            let keep = Rc::clone(&kept);
                            let handler = move |k| keep.replace(Some(k)).map_or(0, |_| 0);
                            then(
                                cx,
                                Once,
                                (),
                                |cx| suspend(noisy, handler, cx),
                                move |(), _, cx| {
                                    // The root takes a clone, so the captured lender no longer fits it.
                                    *number.write(&Hold::new(&cx), &cx).0 += 1;
                                    resume(kept.take().unwrap(), (), Multi, cx)
                                },
                            )
                        },
                    )
                },
                |(), (_, value), cx| ret(value, cx),
            )
        })
    });
    assert_eq!(events(), "read first first");
}
