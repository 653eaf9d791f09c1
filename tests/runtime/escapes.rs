//! An `abort!` that cannot reach its `escape!`, though it has the tag.

use crate::{Noisy, events, log, panic_message};
use cps_runtime::coroutine::{Lendable, LendingGenerator, LendingYielder};
use cps_runtime::{Tag, abort, cps, escape, reset, shifting};

struct Borrower<'a>(&'a Noisy);

impl Drop for Borrower<'_> {
    fn drop(&mut self) {
        log(if self.0.0 == "owner" { "borrower" } else { "garbage" });
    }
}

#[cps]
trait Leaves {
    #[cps(())]
    fn leave(&self);
}

struct Way<'p, 'a>(Tag<'p, Borrower<'a>>, &'a Noisy);

#[cps]
impl Leaves for Way<'_, '_> {
    #[cps(())]
    fn leave(&self) {
        abort!(self.0, Borrower(self.1))
    }
}

struct Item<'a>(&'a (dyn Leaves + 'a));

impl Lendable for Item<'_> {
    type For<'a>
        = Item<'a>
    where
        Self: 'a;

    fn shorten<'short, 'long: 'short>(item: Item<'long>) -> Item<'short>
    where
        Self: 'long,
    {
        item
    }
}

#[cps]
fn give_a_way_out(out: LendingYielder<'_, Item<'static>>) {
    let owner = &Noisy("owner");
    escape!(|tag| {
        out.give(Item(&Way(tag, owner))).cps();
        Borrower(owner)
    });
}

#[cps(())]
fn take_the_way_out() {
    let mut items = LendingGenerator::<Item<'static>>::new(shifting!(|out| give_a_way_out(out).cps()));
    items.next().unwrap().0.leave().cps();
}

#[test]
fn an_abort_that_cannot_reach_it_drops_its_value_before_what_that_borrows() {
    let message = panic_message(|| reset!(take_the_way_out()));
    assert!(message.contains("cannot reach its prompt"));
    assert_eq!(events(), "borrower owner");
}

#[cps]
fn leave_with<R>(tag: Tag<'_, R>, value: R) {
    abort!(tag, value)
}

#[cps]
fn leave_by(exit: cps_runtime::Exit<()>) {
    abort!(exit, ())
}

/// A plain function, which is given a context of the type that `model` takes.
fn with_context<C, S>(_model: impl FnOnce(cps_runtime::Exit<()>, C) -> S, body: impl FnOnce(C), context: C) -> S {
    body(context);
    panic!("the `abort!` has returned")
}

#[test]
fn a_context_from_outside_an_escape_cannot_abort_to_it() {
    fn in_escape<'a>(body: impl FnOnce(Tag<'_, Option<Borrower<'a>>>)) {
        reset!(escape!(|tag| {
            body(tag);
            None
        }));
    }

    let message = panic_message(|| {
        reset!(
            with_context(leave_by, |outer| {
                let owner = Noisy("owner");
                in_escape(|tag| _ = leave_with(tag, Some(Borrower(&owner)), outer));
            })
            .cps()
        )
    });
    assert!(message.contains("cannot reach"), "{message}");
    assert_eq!(events(), "borrower owner");
}
