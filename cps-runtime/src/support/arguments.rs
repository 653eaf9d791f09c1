//! Matches the loans that a caller offers with those that its callee wants.
//!
//! Both are lists with one entry for each argument, the receiver first: `(Loan<'_, A>, ((), (Loan<'_, B>, ())))`. A list
//! may stop after its last loan.
//!
//! A caller cannot always see how its callee takes an argument. So it first makes the call in code that never runs,
//! offering a [`Probe`] in place of each loan, and `rustc` infers the type of each [`Part`] from the callee's signature.

use crate::frames::context::{Brand, Cx, Here, Step};
use crate::frames::lending::lender::{Part, Source};
use crate::frames::lending::loan::Loan;
use crate::frames::mode::{Mode, No, Yes};
use core::marker::PhantomData;

/// The list of a callee of mode `M`, which can be made from the list `Offered`.
pub trait Wants<Offered, M> {
    fn choose(offered: Offered) -> Self;
}

/// One entry of such a list.
#[diagnostic::on_unimplemented(
    message = "this call keeps a `&mut` across a multi-shot shift, and a branch would have no copy of what it points to",
    label = "each resumption needs its own copy of the owner",
    note = "the owner must be a local inside the `reset!`: move it in, and return it with the answer",
    note = "the argument must be a field, an element or a pattern's part of a `mut` local or a `&mut` parameter"
)]
pub trait Want<Offered, M> {
    fn choose(offered: Offered) -> Self;
}

impl<M> Wants<(), M> for () {
    #[inline]
    fn choose((): ()) {}
}

impl<M, Offer, Offers> Wants<(Offer, Offers), M> for ()
where
    (): Want<Offer, M> + Wants<Offers, M>,
{
    #[inline]
    fn choose(_: (Offer, Offers)) {}
}

impl<M, First: Want<(), M>, Rest: Wants<(), M>> Wants<(), M> for (First, Rest) {
    #[inline]
    fn choose((): ()) -> Self {
        (First::choose(()), Rest::choose(()))
    }
}

impl<M, Offer, Offers, First: Want<Offer, M>, Rest: Wants<Offers, M>> Wants<(Offer, Offers), M> for (First, Rest) {
    #[inline]
    fn choose((first, rest): (Offer, Offers)) -> Self {
        (First::choose(first), Rest::choose(rest))
    }
}

#[diagnostic::do_not_recommend]
impl<M> Want<(), M> for () {
    #[inline]
    fn choose((): ()) {}
}

#[diagnostic::do_not_recommend]
impl<M, T: ?Sized> Want<Loan<'_, T>, M> for () {
    #[inline]
    fn choose(_: Loan<'_, T>) {}
}

#[diagnostic::do_not_recommend]
impl<M, T: ?Sized> Want<Self, M> for Loan<'_, T> {
    #[inline]
    fn choose(offered: Self) -> Self {
        offered
    }
}

/// What the one-shot version of a body offers. If a callee wants a loan, the mode clones, and that version never runs.
pub struct Unreached;

impl<M> Wants<Unreached, M> for () {
    #[inline]
    fn choose(_: Unreached) {}
}

impl<M, First, Rest> Wants<Unreached, M> for (First, Rest) {
    fn choose(_: Unreached) -> Self {
        unreachable!("a coroutine cannot be resumed twice")
    }
}

/// The callee takes the part as `&mut`, and wants its loan.
pub struct Wanted;
/// The callee wants no loan and is one-shot, so it takes the part as it would in plain Rust. If it may be resumed more
/// than once, the flag is [`Yes`] and it has to take the part as `&`.
pub type Native = No;

/// Stands for the loan of a part, in a call that never runs.
pub struct Probe<T: ?Sized, How>(pub Part<T, How>);

#[diagnostic::do_not_recommend]
impl<M, T: ?Sized> Want<Probe<T, Wanted>, M> for Loan<'_, T> {
    fn choose(_: Probe<T, Wanted>) -> Self {
        unreachable!("a probe never runs")
    }
}

#[diagnostic::do_not_recommend]
impl<M: Mode<Clones = How>, T: ?Sized, How> Want<Probe<T, How>, M> for () {
    fn choose(_: Probe<T, How>) {}
}

impl<T: ?Sized, How> Part<T, How> {
    /// Checks that the callee, which takes `argument` as an `A`, takes it in a way that a fork can follow.
    #[inline]
    pub fn passed_as<A: Passes<How>>(self, argument: A) -> A {
        argument
    }

    /// The argument for the real call.
    #[inline]
    pub fn argument<'a>(self, loan: Loan<'a, T>, here: &impl Here) -> How::Reference<'a, T>
    where
        How: Argument,
    {
        How::reference(loan, here)
    }
}

#[diagnostic::on_unimplemented(
    message = "this `&mut` is given to a multi-shot function whose parameter is not written as `&mut`",
    label = "a branch could not find this again in its own copy of the owner",
    note = "write the parameter as `&mut T`, or pass the value itself"
)]
pub trait Passes<How> {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, How> Passes<How> for &T {}
#[diagnostic::do_not_recommend]
impl<T: ?Sized> Passes<Wanted> for &mut T {}
#[diagnostic::do_not_recommend]
impl<T: ?Sized> Passes<Native> for &mut T {}

/// How a callee takes a part.
pub trait Argument {
    type Reference<'a, T: ?Sized + 'a>;

    fn reference<'a, T: ?Sized>(loan: Loan<'a, T>, here: &impl Here) -> Self::Reference<'a, T>;
}

macro_rules! arguments {
    ($($how:ty: $reference:ty, $method:ident;)*) => {$(
        impl Argument for $how {
            type Reference<'a, T: ?Sized + 'a> = $reference;

            #[inline]
            fn reference<'a, T: ?Sized>(loan: Loan<'a, T>, here: &impl Here) -> $reference {
                loan.$method(here)
            }
        }
    )*};
}

arguments! {
    Wanted: &'a mut T, leak;
    Native: &'a mut T, leak;
    Yes: &'a T, share;
}

/// What a finder starts from, in code that never runs.
pub fn target_of<'a, S: Source>(_source: &S) -> &'a mut S::Target {
    unreachable!("a rehearsal never runs")
}

/// Ties a call that never runs to the real one, so that `rustc` infers the same types for both. The real result may have
/// shorter lifetimes, as it may borrow from a loan.
pub struct Rehearsal<B, C, N, V>(Brand<(B, C, N)>, PhantomData<fn() -> V>);

impl<B, C, N, V> Clone for Rehearsal<B, C, N, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B, C, N, V> Copy for Rehearsal<B, C, N, V> {}

impl<B, C, N, V> Rehearsal<B, C, N, V> {
    pub const NEW: Self = Self(PhantomData, PhantomData);

    pub fn context<'k, 's, 'e>(self) -> Cx<'k, 's, 'e, B, C, N> {
        unreachable!("a rehearsal never runs")
    }

    /// Gives the real call's context the same types.
    #[inline]
    pub fn on<'k, 's, 'e>(self, cx: Cx<'k, 's, 'e, B, C, N>) -> Cx<'k, 's, 'e, B, C, N> {
        cx
    }

    #[inline]
    pub fn gives<'k, 's>(self, step: Step<'k, 's, V>) -> Step<'k, 's, V> {
        step
    }
}
