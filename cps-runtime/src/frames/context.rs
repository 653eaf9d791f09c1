//! The types that a rewritten function takes and returns.

use super::driver::Driver;
use super::mode::Allows;
use core::marker::PhantomData;

pub(super) type Invariant<T> = PhantomData<*mut T>;

/// A frame's locals, lent for a fresh `'x` that `'s` outlives.
///
/// With a plain `&'x E`, each lifetime in `E` would bound `'x` too. `rustc` would then ask of whatever has to outlive
/// `'x` that it outlive all of those.
pub struct Loan<'x, 's, E, Access>(*mut E, PhantomData<(&'x &'s (), Access)>);

/// The access of a [`Loan`] that gives `&`.
pub struct Shared;
/// The access of a [`Loan`] that gives `&mut`.
pub struct Exclusive;

impl<E, Access> Loan<'_, '_, E, Access> {
    /// # Safety
    /// `locals` stays valid for that access for as long as the loan can be used.
    #[inline]
    pub(super) unsafe fn new(locals: *mut E) -> Self {
        Self(locals, PhantomData)
    }
}

impl<'x, E> Loan<'x, '_, E, Shared> {
    #[inline]
    pub fn get(self) -> &'x E {
        // SAFETY: `new` was promised that the locals can be read for as long as the loan lasts.
        unsafe { &*self.0 }
    }
}

impl<'x, E> Loan<'x, '_, E, Exclusive> {
    #[inline]
    pub fn get(self) -> &'x mut E {
        // SAFETY: `new` was promised sole access for as long as the loan lasts, and this consumes the loan.
        unsafe { &mut *self.0 }
    }
}

/// The last parameter of a shifting function: the rest of the computation, up to the nearest `reset!`.
///
/// The name is for `rustc`, which prints it when a plain call lacks this argument.
///
/// - `'k` is fresh for each closure, so the [`Step`] that a closure returns can only have come from its own context.
/// - `'s` is what the callers lend. Frames pushed from here outlive it.
/// - `'e` is what lies outside the reset.
/// - The rest of the computation gives `B`, and the reset expects `C`.
/// - Every frame underneath meets the mode `M`.
pub struct EnclosingReset<'k, 's, 'e, B: 'e, C: 'e, M> {
    pub(super) driver: Driver,
    lent: PhantomData<&'s ()>,
    rest: Invariant<(&'k (), &'e (), B, C, M)>,
}

pub type Cx<'k, 's, 'e, B, C, M> = EnclosingReset<'k, 's, 'e, B, C, M>;

/// The result of a shifting function: its value, or word that a shift is on its way to the reset.
// Not `#[must_use]`: the macro has `rustc` say whether the *function* is, by ignoring a step in dead code.
pub struct Step<'k, 's, A> {
    pub(super) value: Option<A>,
    lent: PhantomData<&'s ()>,
    brand: Invariant<&'k ()>,
}

impl<A> Step<'_, '_, A> {
    /// A value shows that the context's `B` is its `C`.
    #[inline]
    pub(super) fn new(value: Option<A>) -> Self {
        Self { value, lent: PhantomData, brand: PhantomData }
    }
}

/// `Found` is `Expected`.
#[diagnostic::on_unimplemented(
    message = "the answer type here is `{Expected}`, but this needs it to be `{Found}`",
    label = "answer types clash",
    note = "a shift that changes the answer type cannot run twice, in a loop, or in only one branch",
    note = "where a function's answer type cannot be inferred, state it: `#[cps(Answer)]`"
)]
pub trait SameAnswer<Expected, Found> {}

#[diagnostic::do_not_recommend]
impl<T> SameAnswer<T, T> for () {}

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
    /// The driver is running, nothing else may push on its stack, and the parameters describe that stack.
    #[inline]
    pub(super) unsafe fn new(driver: Driver) -> Self {
        Self { driver, lent: PhantomData, rest: PhantomData }
    }

    /// This context as a callee wants it.
    #[inline]
    pub fn pass<Callee: Takes<Self>>(self) -> Callee {
        Callee::take(self)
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

impl<'k, 's, B, M> Cx<'k, 's, '_, B, B, M> {
    /// The value of a reset's body, which is the answer that the last shift's continuation gives.
    #[inline]
    pub fn answer<A: IsAnswer<B>>(self, value: A) -> Step<'k, 's, B> {
        Step::new(Some(value.into_answer()))
    }
}

/// A context that can be made from `Caller`. Inference waits for the callee's type before it looks at the bounds, so a
/// clash is reported in their words.
pub trait Takes<Caller> {
    fn take(caller: Caller) -> Self;
}

impl<'k, 's, 'e, B, C, M, B2, C2, M2> Takes<Cx<'k, 's, 'e, B, C, M>> for Cx<'k, 's, 'e, B2, C2, M2>
where
    (): SameAnswer<B, B2> + SameAnswer<C, C2>,
    M: Allows<M2>,
{
    #[inline]
    fn take(caller: Cx<'k, 's, 'e, B, C, M>) -> Self {
        // SAFETY: the answer types are the same, and frames that meet `M` meet `M2`.
        unsafe { Self::new(caller.driver) }
    }
}

/// A plain result, which leaves the answer type as it is.
#[inline]
pub fn ret<'k, 's, A, B, M>(value: A, _cx: Cx<'k, 's, '_, B, B, M>) -> Step<'k, 's, A> {
    Step::new(Some(value))
}

/// Running code, which has a context or can get one.
///
/// # Safety
/// `driver` returns a driver that the caller runs, for as long as `self` is borrowed.
pub unsafe trait Running {
    fn driver(&self) -> Driver;
}

// SAFETY: a context is made only for the code that runs its driver, and is given up before other code can.
unsafe impl<B, C, M> Running for Cx<'_, '_, '_, B, C, M> {
    #[inline]
    fn driver(&self) -> Driver {
        self.driver
    }
}

// SAFETY: the borrow of the reference lies within that of the `T`.
unsafe impl<T: Running> Running for &T {
    #[inline]
    fn driver(&self) -> Driver {
        T::driver(self)
    }
}
