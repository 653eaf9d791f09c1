//! The statements after the last shift of a `reset!`, as a closure. That may change outer variables, so it is not
//! `Clone`, and resumptions share it.

use crate::frames::context::{Cx, Step};
use crate::frames::mode::{Mode, No, Yes};
use alloc::rc::Rc;
use core::cell::RefCell;
use core::marker::PhantomData;

/// How a mode's `Clones` flag holds the closure `F`. One-shot bodies with such an end run as coroutines, and hold none.
pub trait Holds<F> {
    type Shared: Clone;

    fn share(end: F) -> Self::Shared;
    fn get(shared: &Self::Shared) -> &RefCell<F>;
}

impl<F> Holds<F> for No {
    type Shared = ();

    fn share(_: F) {}

    fn get((): &()) -> &RefCell<F> {
        unreachable!("this code runs only if the mode clones")
    }
}

impl<F> Holds<F> for Yes {
    type Shared = Rc<RefCell<F>>;

    fn share(end: F) -> Self::Shared {
        Rc::new(RefCell::new(end))
    }

    fn get(shared: &Self::Shared) -> &RefCell<F> {
        shared
    }
}

/// The statements after a reset's last shift, as a closure that takes the reset's locals and gives its value.
pub struct End<Clones: Holds<F>, F, Locals, B>(Clones::Shared, PhantomData<fn(Locals) -> B>);

impl<Clones: Holds<F>, F, Locals, B> Clone for End<Clones, F, Locals, B> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

#[inline]
pub fn run_end<Clones: Holds<F>, F: FnMut(Locals) -> B, Locals, B>(
    end: End<Clones, F, Locals, B>,
    locals: Locals,
) -> B {
    let again = "the end of a `reset!` that mutates outer variables resumed itself; share them through a `RefCell`";
    Clones::get(&end.0).try_borrow_mut().expect(again)(locals)
}

/// `body` comes first, so that `rustc` knows the types of the locals when it reads `end`.
#[inline]
pub fn with_end<'k, 's, 'e, B, C, M: Mode<Clones: Holds<F>>, Locals, F: FnMut(Locals) -> B>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    body: impl FnOnce(End<M::Clones, F, Locals, B>, Cx<'k, 's, 'e, B, C, M>) -> Step<'k, 's, B>,
    end: F,
) -> Step<'k, 's, B> {
    body(End(M::Clones::share(end), PhantomData), cx)
}
