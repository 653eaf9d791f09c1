//! The types that a rewritten function takes and returns.
//!
//! `fn roll() -> u32` becomes `fn roll(cx: Cx<…>) -> Step<…, u32>`. The *context* `cx` is the right to run the driver:
//! to push frames on its stack, or to shift. It is not `Copy`, and a *step* can be made only by using it up. So each
//! call either returns a value or leaves exactly one request.

use super::driver::Driver;
use super::mode::{Allows, Escape, Mode};
use super::prompt::Prompt;
use crate::support::arguments::Wants;
use crate::support::checks::Never;
use core::marker::PhantomData;

/// Makes a type invariant in `T`, and neither `Send` nor `Sync`.
pub(super) type Invariant<T> = PhantomData<*mut T>;
/// As [`Invariant`], for a type that holds no `T` and so may go to any thread.
pub(crate) type Brand<T> = PhantomData<fn(T) -> T>;

/// The context: the last parameter of a shifting function. It stands for the rest of the computation, up to the nearest
/// prompt.
///
/// Code calls this type [`EnclosingReset`] or [`Cx`]. Its real name is advice for users. The macro never sees a call
/// from plain code, so that is reported by `rustc` as a missing argument, and the type's name is the only part of that
/// error which we can choose.
///
/// | Parameter | Meaning |
/// |---|---|
/// | `'k` | A *brand*: a lifetime that is fresh for each closure, and can be neither shortened nor lengthened. So the [`Step`] that a closure returns can only have come from its own context. |
/// | `'s` | What the callers lend. The frames that are pushed from here may borrow for this long. |
/// | `'e` | What lies outside the prompt. A handler may borrow only for this long. |
/// | `B`, `C` | The *answer types*. The rest of the computation gives a `B`, and the prompt expects a `C`. They differ only if a shift in this call makes up the difference. |
/// | `M` | The [mode](super::mode) that every frame underneath meets. |
/// | `L` | A [`Loan`](super::lending::loan::Loan) for each `&mut` parameter of a function that may be resumed more than once. |
#[expect(non_camel_case_types, reason = "it is a sentence in an error message")]
pub struct Wrap_the_call_in_reset_or_add_dot_cps<'k, 's, 'e, B: 'e, C: 'e, M, L = ()> {
    pub(super) driver: Driver<'k>,
    loans: L,
    lent: PhantomData<&'s ()>,
    rest: Invariant<(&'k (), &'e (), B, C, M)>,
}

/// The context, as generated code calls it.
pub type EnclosingReset<'k, 's, 'e, B, C, M, L = ()> = Wrap_the_call_in_reset_or_add_dot_cps<'k, 's, 'e, B, C, M, L>;

/// The context, for short.
pub type Cx<'k, 's, 'e, B, C, M, L = ()> = EnclosingReset<'k, 's, 'e, B, C, M, L>;

/// The result of a shifting function: its value, or word that a shift is on its way to the reset.
// Not `#[must_use]`: the macro has `rustc` say whether the *function* is, by ignoring a step in dead code.
pub struct Step<'k, 's, A> {
    pub(super) value: Option<A>,
    lent: PhantomData<&'s ()>,
    brand: Invariant<&'k ()>,
}

impl<A> Step<'_, '_, A> {
    /// Code in this module makes a step only for a context that it has used up. A value must mean that no frames are
    /// left from the call, and that the context's `B` is its `C`. `None` must mean that the driver has a request.
    #[inline]
    pub(super) fn new(value: Option<A>) -> Self {
        Self { value, lent: PhantomData, brand: PhantomData }
    }
}

impl<'k, 's> Step<'k, 's, Never> {
    /// A step that cannot have a value will do for any type.
    #[inline]
    pub(crate) fn diverged<A>(self) -> Step<'k, 's, A> {
        Step::new(None)
    }
}

/// `Found` is `Expected`. It is a trait only so that we can word the error.
#[diagnostic::on_unimplemented(
    message = "the answer type here is `{Expected}`, but this needs it to be `{Found}`",
    label = "answer types clash",
    note = "a shift that changes the answer type cannot run twice, in a loop, or in only one branch",
    note = "where a function's answer type cannot be inferred, state it: `#[cps(Answer)]`"
)]
pub trait SameAnswer<Expected, Found> {}

#[diagnostic::do_not_recommend]
impl<T> SameAnswer<T, T> for () {}

/// As [`SameAnswer`], for the value of a reset's body.
#[diagnostic::on_unimplemented(
    message = "the body of this `reset!` gives `{Self}`, but the answer type of its last shift is `{Answer}`",
    label = "this is what the continuation returns"
)]
pub trait IsAnswer<Answer> {
    fn into_answer(self) -> Answer;
}

#[diagnostic::do_not_recommend]
impl<T> IsAnswer<T> for T {
    #[inline]
    fn into_answer(self) -> T {
        self
    }
}

impl<'k, 's, 'e, B, C, M> Cx<'k, 's, 'e, B, C, M> {
    /// # Safety
    /// The caller runs the driver and hands that right over: nothing else pushes or shifts until this context's step
    /// has come back. The type parameters describe the driver's stack.
    #[inline]
    pub(super) unsafe fn new(driver: Driver<'k>) -> Self {
        Self { driver, loans: (), lent: PhantomData, rest: PhantomData }
    }

    /// This context, with a loan for each `&mut` argument of the call that it is for.
    #[inline]
    pub fn offer<L>(self, loans: L) -> Cx<'k, 's, 'e, B, C, M, L> {
        Cx { driver: self.driver, loans, lent: PhantomData, rest: PhantomData }
    }

    /// This context for code that asks no more of the frames than `N` does.
    #[inline]
    pub fn narrow<N>(self, _mode: N) -> Cx<'k, 's, 'e, B, C, N>
    where
        M: Allows<N>,
    {
        // SAFETY: frames that meet `M` meet `N`.
        unsafe { Cx::new(self.driver) }
    }

    /// As [`Self::narrow`], to the mode that every other allows.
    #[inline]
    pub(crate) fn without_captures(self) -> Cx<'k, 's, 'e, B, C, Escape> {
        // SAFETY: `Escape` asks nothing of the frames.
        unsafe { Cx::new(self.driver) }
    }

    /// Whether shifts stop at this context's own driver, rather than pass through it to one further out.
    #[inline]
    pub(crate) fn is_right_under_prompt(&self) -> bool {
        self.driver.prompt() != Prompt::THROUGH
    }

    /// This context for code that cannot change the answer type.
    #[inline]
    pub fn same(self) -> Cx<'k, 's, 'e, B, B, M>
    where
        (): SameAnswer<C, B>,
    {
        // SAFETY: `SameAnswer` shows that `B` is `C`, and `self` is given up.
        unsafe { Cx::new(self.driver) }
    }
}

impl<'k, 's, 'e, B, C, M, L> Cx<'k, 's, 'e, B, C, M, L> {
    /// This context as a callee wants it.
    #[inline]
    pub fn pass<To: Callee<'k, 's, 'e, Needs: MetBy<B, C, M, L>>>(self) -> To {
        To::take(self)
    }
}

/// Takes apart what [`Cx::offer`] put together.
///
/// It is not a method, since a closure of the user's can be given a context by inference, and must not get at its loans.
#[inline]
pub fn with_loans<'k, 's, 'e, B, C, M, L>(cx: Cx<'k, 's, 'e, B, C, M, L>) -> (Cx<'k, 's, 'e, B, C, M>, L) {
    // SAFETY: it is the same context.
    (unsafe { Cx::new(cx.driver) }, cx.loans)
}

impl<'k, 's, B, M> Cx<'k, 's, '_, B, B, M> {
    /// The value of a reset's body, which is the answer that the last shift's continuation gives.
    #[inline]
    pub fn answer<A: IsAnswer<B>>(self, value: A) -> Step<'k, 's, B> {
        Step::new(Some(value.into_answer()))
    }
}

/// The context that a callee takes. Inference waits for the callee's type before it looks at what that needs, so a
/// clash is reported in the words of [`SameAnswer`] or [`Allows`].
pub trait Callee<'k, 's, 'e>: Sized {
    type Needs;

    /// Makes the callee's context from its caller's.
    fn take<B, C, M, L>(caller: Cx<'k, 's, 'e, B, C, M, L>) -> Self
    where
        Self::Needs: MetBy<B, C, M, L>;
}

impl<'k, 's, 'e, B2, C2, M2, L2> Callee<'k, 's, 'e> for Cx<'k, 's, 'e, B2, C2, M2, L2> {
    type Needs = Needs<B2, C2, M2, L2>;

    #[inline]
    fn take<B, C, M, L>(caller: Cx<'k, 's, 'e, B, C, M, L>) -> Self
    where
        Self::Needs: MetBy<B, C, M, L>,
    {
        // SAFETY: `MetBy` shows that the answer types are the same, and that frames which meet `M` meet `M2`.
        unsafe { Cx::new(caller.driver) }.offer(Self::Needs::choose(caller.loans).0)
    }
}

/// A callee's answer types, mode and loans. Errors about those name this type, because the context's own name is advice
/// that does not apply to them.
pub struct Needs<B, C, M, L>(L, Invariant<(B, C, M)>);

/// A caller with the answer types `B` and `C`, the mode `M` and the loans `L` has what a callee needs.
pub trait MetBy<B, C, M, L> {
    fn choose(offered: L) -> Self;
}

impl<B, C, M, L, B2, C2, M2, L2> MetBy<B, C, M, L> for Needs<B2, C2, M2, L2>
where
    (): SameAnswer<B, B2> + SameAnswer<C, C2>,
    M: Allows<M2>,
    L2: Wants<L, M2>,
{
    #[inline]
    fn choose(offered: L) -> Self {
        Self(L2::choose(offered), PhantomData)
    }
}

/// Returns `value` from a shifting function. That leaves the answer type as it is.
#[inline]
pub fn ret<'k, 's, A, B, M>(value: A, _cx: Cx<'k, 's, '_, B, B, M>) -> Step<'k, 's, A> {
    Step::new(Some(value))
}

/// A handle that shows which driver the calling code runs: a context, or something that can give one.
///
/// # Safety
/// `driver` returns a driver that is alive while `self` is borrowed. The caller runs it until it next calls user code, which
/// may have a copy of a task and start a call with that.
pub unsafe trait Running {
    fn driver(&self) -> Driver<'_>;
}

// SAFETY: a context is made only for the code that runs its driver, and is given up before other code can.
unsafe impl<B, C, M> Running for Cx<'_, '_, '_, B, C, M> {
    #[inline]
    fn driver(&self) -> Driver<'_> {
        self.driver
    }
}

// SAFETY: the borrow of the reference lies within that of the `T`.
unsafe impl<T: Running> Running for &T {
    #[inline]
    fn driver(&self) -> Driver<'_> {
        T::driver(self)
    }
}

/// As [`Running`], and says what mode the frames have.
pub trait Here: Running {
    type Mode: Mode;
}

impl<B, C, M: Mode> Here for Cx<'_, '_, '_, B, C, M> {
    type Mode = M;
}
