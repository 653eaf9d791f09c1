//! [`Shared`]: one handler of an effect, for all the branches of a choice.

use crate::__private::{EnclosingReset, Multi, Step, a::wind};
use crate::MultiShiftingFnOnce;
use alloc::boxed::Box;
use alloc::rc::Rc;
use core::cell::Cell;
use core::fmt;
use core::ops::{Deref, DerefMut};

/// A handler of an effect that stays one and the same when it is cloned.
///
/// Each resumption of a [`Cont`](crate::Cont) has its own clone of the handlers that it changes. The clones of a `Shared`
/// all lead to one handler, so that sees the operations of every resumption. It handles each effect that `H` does and
/// whose trait says `shared`.
///
/// ```
/// use cps_runtime::{Shared, cps, reset};
///
/// #[cps(effect, shared)]
/// trait Count {
///     fn tick(&mut self);
/// }
///
/// #[cps(effect)]
/// impl Count for u32 {
///     fn tick(&mut self) {
///         *self += 1;
///     }
/// }
///
/// let total = Shared::new(0u32);
/// reset!(total.clone().tick());
/// reset!(total.clone().tick());
/// assert_eq!(total.into_inner(), 2);
/// ```
///
/// # Panics
/// An operation has the handler to itself. Any use of a `Shared` panics while one of its operations is running or
/// suspended.
pub struct Shared<H>(Rc<Cell<Option<Box<H>>>>);

impl<H> Shared<H> {
    /// Shares `handler` among the clones of the result.
    pub fn new(handler: H) -> Self {
        Self(Rc::new(Cell::new(Some(Box::new(handler)))))
    }

    /// Lets plain code read or change the handler.
    #[track_caller]
    pub fn with<T>(&self, visit: impl FnOnce(&mut H) -> T) -> T {
        visit(&mut CheckedOut::new(self))
    }

    /// Takes the handler back. The clones that are left panic if they are used.
    #[track_caller]
    pub fn into_inner(self) -> H {
        *self.take()
    }

    #[inline]
    #[track_caller]
    fn take(&self) -> Box<H> {
        self.0.take().expect("a `Shared` was used during one of its own operations, or after `into_inner`")
    }
}

impl<H: Clone> Shared<H> {
    /// Runs `body`, and shares the handler only among the choices that are handled inside it. A choice that is handled
    /// outside gives each of its branches a clone, as if the handler were a plain local.
    ///
    /// It shifts, so write `shared.within(shifting!(multi, || …)).cps()`.
    pub fn within<'k, 's, 'e: 's, B, F>(
        &self,
        body: F,
        cx: EnclosingReset<'k, 's, 'e, B, B, Multi>,
    ) -> Step<'k, 's, F::Output>
    where
        H: 's,
        F: MultiShiftingFnOnce<'e, (), B, Output: 's> + 's,
    {
        // A continuation from outside takes this closure along, and each resumption gets a clone of it.
        let (shared, mut saved) = (self.clone(), None);
        let turn = move |is_entering: bool| {
            if !is_entering {
                saved = shared.0.take();
                shared.0.set(saved.clone());
            } else if let Some(handler) = saved.take() {
                shared.0.set(Some(handler));
            }
        };
        wind(turn, |cx| F::call_once(body, (), cx.pass()), Multi, cx)
    }
}

impl<H> Clone for Shared<H> {
    #[inline]
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<H: Default> Default for Shared<H> {
    fn default() -> Self {
        Self::new(H::default())
    }
}

impl<H> fmt::Debug for Shared<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}

/// The handler of a [`Shared`], while one operation has it. It is owned and not borrowed, so that each resumption of an
/// operation that is itself captured can have a clone.
#[derive(Clone)]
pub struct CheckedOut<H> {
    /// `None` only once it has been put back.
    handler: Option<Box<H>>,
    home: Shared<H>,
}

impl<H> CheckedOut<H> {
    /// Takes the handler out of its `Shared`.
    #[inline]
    #[track_caller]
    pub fn new(home: &Shared<H>) -> Self {
        Self { handler: Some(home.take()), home: home.clone() }
    }

    /// Puts the handler back when the operation returns, in place of what an earlier resumption has left.
    #[inline]
    pub fn check_in(mut this: Self) {
        this.home.0.set(this.handler.take());
    }
}

/// Puts the handler back if the operation was cut short. The copy in a continuation may be dropped long after a
/// resumption has checked its own in, so this replaces nothing.
impl<H> Drop for CheckedOut<H> {
    #[inline]
    fn drop(&mut self) {
        if let Some(handler) = self.handler.take() {
            self.home.0.set(self.home.0.take().or(Some(handler)));
        }
    }
}

impl<H> Deref for CheckedOut<H> {
    type Target = H;

    #[inline]
    fn deref(&self) -> &H {
        self.handler.as_deref().expect("it has not been put back")
    }
}

impl<H> DerefMut for CheckedOut<H> {
    #[inline]
    fn deref_mut(&mut self) -> &mut H {
        self.handler.as_deref_mut().expect("it has not been put back")
    }
}
