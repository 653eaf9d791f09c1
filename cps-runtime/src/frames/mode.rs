//! Modes: what a shift may do with the frames under it, and so what those frames may hold.
//!
//! | Mode | Continuation | Frames | Their contents must be |
//! |---|---|---|---|
//! | [`Escape`] | none | are never pushed | anything |
//! | [`Once`] | `OnceCont` | are kept | anything |
//! | [`Multi`] | `Cont` | are kept and cloned | `Clone` |
//! | [`SendOnce`] | `SendOnceCont` | are kept and sent | `Send` |
//! | [`SendMulti`] | `SendCont` | are kept, cloned and sent | `Clone + Send + Sync` |
//!
//! A frame *meets* a mode if its contents are what that row says. A caller's mode has to [allow](Allows) its callee's,
//! since the callee's shift captures the caller's frames too. A parked frame is never cloned, and is read only through the frames
//! above it, so it meets a mode that sends if it is `Send`.
//!
//! The frames trust these traits, so they are sealed: the crate does not export them.

use super::stack::Count;

/// A flag that is set. Flags are integer types so that one which nothing sets falls back to `i32`; see [`Inferred`].
pub type Yes = u8;
/// A flag that is not set.
pub type No = i32;

/// A type-level `bool`.
pub trait Flag {
    const SET: bool;
    /// The flag itself. Until `rustc` has inferred the flag it cannot look at this, so a bound on it decides nothing.
    type Settled: Flag;
    type And<Other: Flag>: Flag;
    type Or<Other: Flag>: Flag;
    /// One word if the flag is set, and nothing if not.
    type Word;
    fn word(make: impl FnOnce() -> usize) -> Self::Word;
    fn read(word: &Self::Word) -> Option<usize>;
    /// A frame's count of owners if the flag is set, and nothing if not.
    type Count;
    fn count(threaded: bool) -> Self::Count;
}

impl Flag for Yes {
    const SET: bool = true;
    type Settled = Self;
    type And<Other: Flag> = Other;
    type Or<Other: Flag> = Self;
    type Word = usize;
    type Count = Count;

    #[inline]
    fn word(make: impl FnOnce() -> usize) -> usize {
        make()
    }

    #[inline]
    fn read(word: &usize) -> Option<usize> {
        Some(*word)
    }

    #[inline]
    fn count(threaded: bool) -> Count {
        Count::new(threaded)
    }
}

impl Flag for No {
    const SET: bool = false;
    type Settled = Self;
    type And<Other: Flag> = Self;
    type Or<Other: Flag> = Other;
    type Word = ();
    type Count = ();

    #[inline]
    fn word(_: impl FnOnce() -> usize) {}

    #[inline]
    fn read((): &()) -> Option<usize> {
        None
    }

    #[inline]
    fn count(_: bool) {}
}

/// What the shifts of a call may do.
pub trait Mode {
    /// The frames may outlive the native calls that made them.
    type Keeps: Flag;
    /// The frames may be resumed more than once.
    type Clones: Flag;
    /// The frames may go to another thread.
    type Sends: Flag;
    /// The three flags, as the calls under them infer them.
    type Inferred;
}

/// A mode's flags, for the checks that have to wait until run time.
#[derive(Clone, Copy)]
pub struct Flags {
    pub keeps: bool,
    pub clones: bool,
    pub sends: bool,
}

impl Flags {
    pub const fn of<M: Mode>() -> Self {
        Self { keeps: M::Keeps::SET, clones: M::Clones::SET, sends: M::Sends::SET }
    }
}

macro_rules! modes {
    ($($(#[$doc:meta])* $name:ident: $keeps:ty, $clones:ty, $sends:ty;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Mode for $name {
            type Keeps = $keeps;
            type Clones = $clones;
            type Sends = $sends;
            type Inferred = ($keeps, $clones, $sends);
        }
    )*};
}

modes! {
    /// Handlers only ignore their continuation or call it last.
    Escape: No, No, No;
    /// The mode of `OnceCont`.
    Once: Yes, No, No;
    /// The mode of `Cont`.
    Multi: Yes, Yes, No;
    /// The mode of `SendOnceCont`.
    SendOnce: Yes, No, Yes;
    /// The mode of `SendCont`.
    SendMulti: Yes, Yes, Yes;
}

/// The least mode that allows the calls under it, for code whose callees the macro cannot see.
///
/// Generated code writes `Inferred(0, 0, 0)`. A callee that needs a flag makes that literal a [`Yes`], and `rustc`
/// gives the others the default integer type, which is [`No`].
#[derive(Clone, Copy)]
pub struct Inferred<Keeps, Clones, Sends>(pub Keeps, pub Clones, pub Sends);

// A shift has one of the named modes, so none gets through flags that make no sense together.
impl<Keeps: Flag, Clones: Flag, Sends: Flag> Mode for Inferred<Keeps, Clones, Sends> {
    type Keeps = Keeps::Settled;
    type Clones = Clones::Settled;
    type Sends = Sends::Settled;
    type Inferred = (Keeps, Clones, Sends);
}

/// This flag is set if `Other` is.
pub trait Covers<Other> {}

impl Covers<No> for No {}
impl Covers<No> for Yes {}
impl Covers<Yes> for Yes {}
impl<A: Covers<X>, B: Covers<Y>, C: Covers<Z>, X, Y, Z> Covers<(X, Y, Z)> for (A, B, C) {}

/// Frames of this mode may lie under a call of mode `Callee`.
#[diagnostic::on_unimplemented(
    message = "this call captures a `{Callee}` continuation, but its caller allows only `{Self}`",
    label = "needs more of the caller's locals than the caller promises",
    note = "give the caller the flag that it lacks, as in `#[cps(multi)]` or `#[cps(send)]`"
)]
pub trait Allows<Callee> {}

#[diagnostic::do_not_recommend]
impl<M: Mode<Inferred: Covers<Callee::Inferred>>, Callee: Mode> Allows<Callee> for M {}

/// `Clone`, if the flag `Clones` is set.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Clone`, but it is alive across a multi-shot shift",
    label = "each resumption needs its own copy of this",
    note = "derive `Clone` for it, or make it after the shift; if one resumption is enough, take an `OnceCont`"
)]
pub trait CloneIf<Clones> {
    fn clone_if(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T> CloneIf<No> for T {
    fn clone_if(&self) -> T {
        unreachable!("a frame without a count is never shared")
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone> CloneIf<Yes> for T {
    #[inline]
    fn clone_if(&self) -> T {
        self.clone()
    }
}

/// `Send` if the flag `Sends` is set, and `Sync` too if `Clones` is as well.
pub trait SendIf<Clones, Sends> {}

impl<T, Clones> SendIf<Clones, No> for T {}
impl<T: Send> SendIf<No, Yes> for T {}
impl<T: Send + Sync> SendIf<Yes, Yes> for T {}

/// A value that a frame of mode `M` may hold.
#[diagnostic::on_unimplemented(
    message = "the code after this multi-shot shift uses a `&mut` from before it, or moves a value that is not `Clone`",
    label = "each resumption needs its own copy of that",
    note = "take the `&mut` after the shift, or derive `Clone`; if one resumption is enough, take an `OnceCont`"
)]
pub trait Fits<M: Mode>: CloneIf<M::Clones> + SendIf<M::Clones, M::Sends> {}

impl<M: Mode, T: CloneIf<M::Clones> + SendIf<M::Clones, M::Sends>> Fits<M> for T {}
