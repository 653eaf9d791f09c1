//! The end of a `reset!`, which may mutate outer variables. It is not `Clone`, so resumptions share it.

use crate::frames::context::{self, Cx, Loan, Step, ret};
use crate::frames::lanes::a::then;
use crate::frames::mode::{Allows, Fits, Mode, No, Yes};
use alloc::rc::Rc;
use core::cell::RefCell;

/// How a mode's `Clones` flag holds the closure `F`.
pub trait Share<F> {
    type Shared;

    fn share(end: F) -> Self::Shared;
    fn lend<R>(shared: Self::Shared, call: impl FnOnce(&mut F) -> R) -> R;
}

impl<F> Share<F> for No {
    type Shared = F;

    fn share(end: F) -> F {
        end
    }

    fn lend<R>(mut end: F, call: impl FnOnce(&mut F) -> R) -> R {
        call(&mut end)
    }
}

impl<F> Share<F> for Yes {
    type Shared = Rc<RefCell<F>>;

    fn share(end: F) -> Self::Shared {
        Rc::new(RefCell::new(end))
    }

    fn lend<R>(shared: Self::Shared, call: impl FnOnce(&mut F) -> R) -> R {
        let again = "the end of a `reset!` that mutates outer variables resumed itself; share them through a `RefCell`";
        call(&mut shared.try_borrow_mut().expect(again))
    }
}

type Shared<N, F> = <<N as Mode>::Clones as Share<F>>::Shared;
type Rest<'s, 'e, B, M, E, V> = for<'j> fn(E, V, Cx<'j, 's, 'e, B, B, M>) -> Step<'j, 's, B>;

/// As `then`, where `end` does not shift.
#[inline]
pub fn then_end<'k, 's, 'e, B, C, M, N, V: 's, F>(
    cx: Cx<'k, 's, 'e, B, C, M>,
    mode: N,
    (): (),
    call: impl for<'j, 'x> FnOnce(
        Loan<'x, 's, (Shared<N, F>,), context::Shared>,
        Cx<'j, 'x, 'e, B, C, N>,
    ) -> Step<'j, 'x, V>,
    end: F,
) -> Step<'k, 's, B>
where
    'e: 's,
    M: Allows<N> + 's,
    N: Mode<Clones: Share<F, Shared: Fits<N> + 's>>,
    Rest<'s, 'e, B, M, (Shared<N, F>,), V>: Fits<N>,
    F: FnMut(V) -> B,
{
    let rest: Rest<'s, 'e, B, M, (Shared<N, F>,), V> =
        |(end,), value, cx| ret(N::Clones::lend(end, |end| end(value)), cx);
    then(cx, mode, (N::Clones::share(end),), call, rest)
}
