//! A panic drops what is on its way between frames once, and before what that borrows from.

use crate::{Noisy, events, log, panics, quiet_panic};
use cps_runtime::__private::a::task;
use cps_runtime::__private::{EnclosingReset, Once, Step, reset, shift};
use cps_runtime::{Cont, OnceCont, cps};
use std::cell::RefCell;

thread_local! {
    static MULTI: RefCell<Option<Cont<'static, (), ()>>> = const { RefCell::new(None) };
    static ONCE: RefCell<Option<OnceCont<'static, (), ()>>> = const { RefCell::new(None) };
}

struct Borrower<'a>(&'a Noisy);

impl Drop for Borrower<'_> {
    fn drop(&mut self) {
        log("borrower of");
        log(self.0.0);
    }
}

/// Leaves the running resumption as the last owner of the frames, and then panics.
struct PanicsInClone;

impl Clone for PanicsInClone {
    fn clone(&self) -> Self {
        drop(MULTI.take());
        quiet_panic()
    }
}

struct PanicsInDrop;

impl Drop for PanicsInDrop {
    fn drop(&mut self) {
        quiet_panic()
    }
}

#[cps]
mod programs {
    use super::{Borrower, Cont, MULTI, Noisy, ONCE, OnceCont, PanicsInClone, PanicsInDrop};
    use cps_runtime::{reset, shift};

    fn borrow(owner: &Noisy) -> Borrower<'_> {
        shift!(|k: Cont<'static, (), ()>| MULTI.set(Some(k)));
        shift!(|k: OnceCont<'static, (), ()>| ONCE.set(Some(k)));
        Borrower(owner)
    }

    fn fail_to_clone(owner: &Noisy) {
        let local = PanicsInClone;
        let _borrower = borrow(owner);
        let _moved = local;
    }

    pub fn lend() {
        reset!({
            let owner = Noisy("owner");
            fail_to_clone(&owner);
        })
    }

    fn leave() {
        shift!(|_| Noisy("answer"))
    }

    pub fn leave_natively() -> Noisy {
        reset!({
            let _local = PanicsInDrop;
            leave();
            Noisy("end")
        })
    }

    pub fn leave_frames() -> Noisy {
        reset!({
            let _local = PanicsInDrop;
            shift!(|k: OnceCont<(), Noisy>| std::convert::identity(k(())));
            leave();
            Noisy("end")
        })
    }
}

#[test]
fn a_clone_that_panics_drops_the_value_before_its_owner() {
    programs::lend();
    MULTI.with_borrow(|k| k.as_ref().unwrap().resume(()));
    assert!(panics(|| ONCE.take().unwrap().resume(())));
    assert_eq!(events(), "borrower of owner owner");
}

#[test]
fn a_destructor_that_panics_drops_the_answer_of_an_escape() {
    assert!(panics(programs::leave_natively) && panics(programs::leave_frames));
    assert_eq!(events(), "answer answer");
}

#[test]
fn a_misused_coroutine_drops_its_result_before_its_owner() {
    type Cx<'k, 's> = EnclosingReset<'k, 's, 'static, (), (), Once>;

    fn misuse<'k, 's>(owner: &'s Noisy, cx: Cx<'k, 's>) -> Step<'k, 's, Borrower<'s>> {
        task(cx, Once, async move |task| {
            shift(|k: OnceCont<(), ()>| k.resume(()), task.pass()).future_on(task).await;
            let _unused: Cx<'_, '_> = task.pass();
            Borrower(owner)
        })
    }

    assert!(panics(|| reset(|cx| {
        task(cx, Once, async |task| {
            let owner = Noisy("owner");
            misuse(&owner, task.pass()).future_on(task).await;
        })
    })));
    assert_eq!(events(), "borrower of owner owner");
}
