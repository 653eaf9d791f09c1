//! Multi-shot code that has only one branch drops its values in the order that plain Rust does.

use crate::oracle::{log, logged};
use cps_runtime::Cont;

/// The macro cannot see that this has a destructor.
#[derive(Clone)]
struct Item(&'static str);

impl Drop for Item {
    fn drop(&mut self) {
        log(self.0);
    }
}

impl Item {
    fn inspect_it(&self) {}

    fn size(&self) -> usize {
        self.0.len()
    }
}

/// The same, but not `Clone`.
struct Guard(Item);

fn guard(name: &'static str) -> Guard {
    Guard(Item(name))
}

fn yes() -> bool {
    true
}

struct Paused(Option<Cont<'static, (), Paused>>);

/// A test of `fn run()`, which calls `pause()`.
macro_rules! one_branch {
    ($name:ident: $($program:tt)*) => {
        #[test]
        fn $name() {
            mod plain {
                use super::*;

                fn pause() {}

                pub fn start() {
                    run()
                }

                $($program)*
            }

            #[cps_runtime::cps]
            mod shifting {
                use super::*;

                fn pause() {
                    cps_runtime::shift!(|k: Cont<'static, (), Paused>| Paused(Some(k)))
                }

                pub(super) fn start() -> Paused {
                    cps_runtime::reset!({
                        run();
                        Paused(None)
                    })
                }

                $($program)*
            }

            plain::start();
            let (expected, mut state) = (logged(), shifting::start());
            assert!(state.0.is_some() && !expected.is_empty(), "the program shows nothing");
            while let Some(k) = state.0 {
                state = k.resume_last(());
            }
            assert_eq!(logged(), expected);
        }
    };
}

one_branch! { a_local_that_is_only_read_goes_before_an_earlier_one_that_is_changed:
    fn with_parameters(mut changed: Item, read: Item, _: Guard) {
        pause();
        changed.0 = "changed parameter";
        read.inspect_it();
    }

    fn run() {
        let mut changed = Item("old");
        let (read, lock) = (Item("read"), guard("lock"));
        let _ = &lock;
        pause();
        changed.0 = "changed";
        log(read.0);
        with_parameters(Item("old"), Item("read parameter"), guard("unnamed"));
    }
}

one_branch! { locals_keep_their_order_through_branches_and_loans:
    fn rename(item: &mut Item) {
        pause();
        item.0 = "lent";
    }

    fn run() {
        let (mut first, mut second, mut third) = (Item("a"), Item("b"), Item("c"));
        rename(&mut first);
        if yes() {
            pause();
            second.0 = "threaded";
        }
        third.0 = "kept";
    }
}

one_branch! { a_last_method_call_does_not_bring_a_drop_forward:
    fn run() {
        let mut first = Item("old");
        pause();
        first.0 = "first";
        let _second = guard("second");
        first.inspect_it();
    }
}

one_branch! { a_loop_that_is_left_drops_its_item_before_the_rest:
    fn run() {
        let mut items = vec![Item("a"), Item("b"), Item("c"), Item("d"), Item("e")];
        for item in items.drain(..2) {
            pause();
            log(item.0);
            if yes() {
                break;
            }
        }
        for item in items {
            pause();
            if item.0 == "d" {
                return;
            }
        }
    }
}

one_branch! { a_field_is_moved_out_of_a_changed_local:
    #[derive(Clone)]
    struct Parts {
        moved: Item,
        left: Item,
        count: usize,
    }

    fn only_read_last(mut parts: Parts) {
        pause();
        parts.count += 1;
        pause();
        let _later = guard("later");
        log(parts.count);
        drop(parts.moved);
        log("after the move");
    }

    fn run() {
        let mut parts = Parts { moved: Item("moved"), left: Item("left"), count: 0 };
        pause();
        parts.count += 1;
        drop(parts.moved);
        log((parts.left.0, parts.count));
        only_read_last(Parts { moved: Item("also moved"), left: Item("also left"), count: 0 });
    }
}

one_branch! { what_a_let_leaves_of_a_value_goes_with_the_statement:
    fn pair() -> (Item, Item) {
        pause();
        (Item("left"), Item("right"))
    }

    fn run() {
        let _ = pair();
        log("ignored");
        let (left, _) = pair();
        log("taken apart");
        let (ref borrowed, _) = pair();
        log((left.0, borrowed.0));
    }
}

one_branch! { a_local_that_is_matched_but_not_moved_keeps_its_place:
    fn run() {
        let first: Result<Item, Item> = Err(Item("first"));
        let _second = guard("second");
        pause();
        if let Ok(item) = first {
            log(item.0);
        }
    }
}

one_branch! { a_borrow_that_has_ended_is_not_kept_for_the_sake_of_its_drop:
    fn run() {
        let (mut changed, mut names) = (Item("old"), vec!["first"]);
        let remaining = names.iter();
        let slot = Vec::leak(Vec::<u8>::new());
        slot.reverse();
        if !yes() {
            pause();
            log(remaining.size_hint());
        } else {
            names.push("second");
            pause();
            changed.0 = names[1];
        }
    }
}

fn both(_: usize, _: usize) -> usize {
    log("both");
    0
}

one_branch! { a_match_that_is_an_operand_keeps_its_temporaries:
    fn paused(n: usize) -> usize { pause(); log("resumed"); n }

    fn run() {
        let lock = &std::sync::Mutex::new(Some(3));
        log((match *lock.lock().unwrap() { Some(3) => paused(1), _ => 0 }, lock.try_lock().is_ok()));
        log((match lock.lock() { Ok(_) => paused(1), _ => 0 }, lock.try_lock().is_ok()));
        log((lock.lock().unwrap().map(|n| paused(n)), lock.try_lock().is_ok()));
        let cell = &std::cell::RefCell::new(vec![1, 2]);
        match cell.borrow().iter().map(|&n| paused(n)).sum::<usize>() {
            _ => log(cell.try_borrow_mut().is_ok()),
        };
        both(
            match (Item("left"), Item("taken"), Item("temporary").size()) {
                (first, _, n) if n > 20 => paused(first.size()),
                (_, mut second, n) if n > 1 => { pause(); second.0 = "changed"; second.size() }
                _ => 0,
            },
            paused(2),
        );
    }
}

one_branch! { a_format_drops_its_own_temporaries:
    fn paused(n: usize) -> usize { pause(); n }

    fn run() {
        let lock = &std::sync::Mutex::new(3);
        log((format!("{}{}", lock.lock().unwrap(), paused(1)), lock.try_lock().is_ok()));
        log(format!("{}{}", Item("inner").size(), paused(1)).len() + paused(2));
    }
}

one_branch! { a_let_extends_only_what_it_borrows:
    struct Holder<'a> { item: &'a Item, size: usize }

    fn paused(n: usize) -> usize { pause(); n }

    fn run() {
        let sum = &both(Item("argument").size(), paused(1));
        log(sum);
        let holder = Holder { item: &Item(Item("inner").0), size: paused(Item("other").size()) };
        let (ref kept, _) = (Item(Item("source").0), paused(2));
        let mut rows = vec![vec![0; 3]; 3];
        let cell = &mut rows[Item("r").size()][Item("c").size() + paused(1)];
        pause();
        *cell += 1;
        let mut counts = std::collections::HashMap::new();
        let count = counts.entry(Item("key").size() + paused(1)).or_insert(0);
        pause();
        *count += 1;
        log((holder.item.0, holder.size, kept.0, rows, counts));
    }
}

one_branch! { a_let_else_drops_what_it_leaves_at_once:
    fn run() {
        let Some((first, _)) = Some((Item("first"), Item("left"))) else { pause(); return };
        let Some(ref borrowed) = Some(Item("borrowed")) else { pause(); return };
        pause();
        log((first.0, borrowed.0));
        let (_unmatched, false) = (Item("unmatched"), yes()) else { pause(); log("else"); return };
    }
}

one_branch! { an_item_lasts_for_its_turn:
    fn each() {
        for _ in vec![Item("a"), Item("b")] { pause(); log("turn"); }
    }

    fn last() {
        for _ in vec![Item("c"), Item("d")] { noted(); }
    }

    fn noted() { pause(); log("noted"); }

    fn run() {
        each();
        last();
        for _item in vec![Item("current"), Item("rest")] { pause(); if yes() { break } }
    }
}

one_branch! { a_move_closure_takes_only_the_fields_that_it_names:
    fn run() {
        let (pair, ignored) = ((guard("taken"), guard("left")), guard("ignored"));
        {
            let read = move || { let _ = ignored; pair.0.0.size() };
            pause();
            log(read());
        }
        log("end");
    }
}

one_branch! { an_operand_that_is_configured_out_is_not_evaluated:
    struct Sizes { kept: usize, #[cfg(any())] removed: usize }

    fn paused(n: usize) -> usize { pause(); log(n); n }

    fn run() {
        let sizes = Sizes { kept: 1, #[cfg(any())] removed: paused(2) };
        let pair = (Sizes { kept: 3, #[cfg(any())] removed: Item("never").size() }, paused(4));
        let list = [paused(5), #[cfg(any())] paused(6), #[cfg(all())] paused(7)];
        both(#[cfg(any())] Item("never").size(), #[cfg(all())] Item("once").size(), paused(8));
        log((sizes.kept, pair.0.kept, list));
    }
}

one_branch! { an_ignored_result_can_be_allowed:
    #[must_use]
    fn checked() -> Result<(), ()> { pause(); log("checked"); Ok(()) }

    #[deny(unused_must_use)]
    fn run() {
        #[allow(unused_must_use)]
        checked();
        log("end");
    }
}

one_branch! { a_guard_that_shifts_sees_the_value_that_is_matched:
    fn paused(answer: bool) -> bool { pause(); answer }

    #[deny(warnings)]
    fn run() {
        for wanted in [0, 3, 6] {
            let size = match Item("job") {
                item if item.size() > wanted && paused(false) => item.size(),
                item if paused(format!("{}", item.0).len() == wanted) => { log("equal"); item.size() + 1 }
                other if paused(wanted > other.size()) => 0,
                item => item.size() + 2,
            };
            log(size);
        }
        match std::rc::Rc::new(1) {
            only if std::rc::Rc::strong_count(&only) == 1 && paused(true) => log(only),
            _ => log("shared"),
        }
        match (Item("borrowed"), 2) {
            (ref item, count) if paused(item.size() == count) => log("never"),
            (item, _) => log(item.size()),
        }
    }
}
