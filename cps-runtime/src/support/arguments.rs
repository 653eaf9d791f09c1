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
use crate::frames::lending::per_branch::PerBranch;
use crate::frames::lending::proxy::MayFork;
use crate::frames::mode::{Mode, No, Yes};
use alloc::boxed::Box;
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
    note = "the argument must be a field, an element or a pattern's part of a `mut` local or a `&mut` parameter",
    note = "to let all branches use one handler of an effect, put it in a `Shared`"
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

/// A loan that is passed on whole. The callee has to want it, and so to give its `&mut` back.
pub struct PassedOn<'a, T: ?Sized>(pub Loan<'a, T>);

#[diagnostic::do_not_recommend]
impl<'a, M, T: ?Sized> Want<PassedOn<'a, T>, M> for Loan<'a, T> {
    #[inline]
    fn choose(offered: PassedOn<'a, T>) -> Self {
        offered.0
    }
}

/// The loan of a part, with how a rehearsal has found the callee to take it. That decides whether the part gets a proxy, so
/// the real callee can have the loan only if that one wanted it too.
pub struct Offer<'a, T: ?Sized, How>(pub Loan<'a, T>, pub Part<T, How>);

#[diagnostic::do_not_recommend]
impl<'a, M, T: ?Sized> Want<Offer<'a, T, Wanted>, M> for Loan<'a, T> {
    #[inline]
    fn choose(offered: Offer<'a, T, Wanted>) -> Self {
        offered.0
    }
}

#[diagnostic::do_not_recommend]
impl<M, T: ?Sized, How> Want<Offer<'_, T, How>, M> for () {
    #[inline]
    fn choose(_: Offer<'_, T, How>) {}
}

#[diagnostic::do_not_recommend]
impl<M, T: ?Sized, How> Want<Offer<'_, T, How>, M> for TakesSelf {
    #[inline]
    fn choose(_: Offer<'_, T, How>) -> Self {
        Self
    }
}

/// The entry for a receiver that the callee takes by value.
pub struct TakesSelf;

#[diagnostic::do_not_recommend]
impl<M> Want<(), M> for TakesSelf {
    #[inline]
    fn choose((): ()) -> Self {
        Self
    }
}

#[diagnostic::do_not_recommend]
impl<M, T: ?Sized> Want<Loan<'_, T>, M> for TakesSelf {
    #[inline]
    fn choose(_: Loan<'_, T>) -> Self {
        Self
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
/// The callee takes the part by value. Other branches may share the part, so the callee gets a clone.
pub struct Taken;

macro_rules! may_fork {
    ($($how:ty: $flag:ty),*) => {$(impl MayFork for $how { type Flag = $flag; })*};
}

may_fork!(Wanted: Yes, Yes: Yes, Native: No, Taken: No);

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

#[diagnostic::do_not_recommend]
impl<M, T: ?Sized> Want<Probe<T, Taken>, M> for TakesSelf {
    fn choose(_: Probe<T, Taken>) -> Self {
        Self
    }
}

impl<T: ?Sized, How> Part<T, How> {
    /// Checks that the callee, which takes `argument` as an `A`, takes it in a way that a fork can follow.
    #[inline]
    pub fn passed_as<A: Passes<How>>(self, argument: A) -> A {
        argument
    }

    /// The argument for the real call.
    #[inline]
    pub fn argument<'a>(self, loan: Loan<'a, T>, here: &impl Here) -> How::Pointer
    where
        How: Argument<'a, T>,
    {
        How::pointer(loan, here)
    }

    /// The part for a receiver that is a temporary.
    #[inline]
    pub fn of_temporary(_: &T) -> Self {
        Self::NEW
    }

    /// What to lend in place of that temporary.
    #[inline]
    pub fn stand_in<M: Mode>(self, temporary: &T, here: &impl Here<Mode = M>) -> PerBranch<How::Value, M>
    where
        How: StandIn<T>,
    {
        PerBranch::new(How::of(temporary), here)
    }
}

/// A temporary stays in its caller's frame, where a callee can borrow it as `&` or move it. A callee that changes it
/// gets the loan of a clone instead, and nobody looks at the temporary again.
#[diagnostic::on_unimplemented(
    message = "a multi-shot method changes this `{T}`, but that is not `Clone`",
    label = "each resumption needs its own copy of this"
)]
pub trait StandIn<T: ?Sized> {
    type Value;

    fn of(temporary: &T) -> Self::Value;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> StandIn<T> for Wanted {
    type Value = T;

    #[inline]
    fn of(temporary: &T) -> T {
        temporary.clone()
    }
}

macro_rules! needs_no_stand_in {
    ($($how:ty)*) => {$(
        impl<T: ?Sized> StandIn<T> for $how {
            type Value = ();

            #[inline]
            fn of(_: &T) {}
        }
    )*};
}

needs_no_stand_in!(Native Yes Taken);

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
pub trait Argument<'a, T: ?Sized> {
    type Pointer;

    fn pointer(loan: Loan<'a, T>, here: &impl Here) -> Self::Pointer;
}

macro_rules! arguments {
    ($($how:ty: $pointer:ty, $method:ident;)*) => {$(
        impl<'a, T: ?Sized + 'a> Argument<'a, T> for $how {
            type Pointer = $pointer;

            #[inline]
            fn pointer(loan: Loan<'a, T>, here: &impl Here) -> $pointer {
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

impl<'a, T: Clone + 'a> Argument<'a, T> for Taken {
    /// The only pointer that `*` can move out of.
    type Pointer = Box<T>;

    #[inline]
    fn pointer(loan: Loan<'a, T>, here: &impl Here) -> Box<T> {
        let part = loan.leak(here);
        let copy = Box::new(part.clone());
        loan.give_back(part, here);
        copy
    }
}

/// A receiver that can be borrowed or moved, in code that never runs.
pub fn rehearsed<T: ?Sized>(_part: &mut T) -> Box<T> {
    unreachable!("a rehearsal never runs")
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
