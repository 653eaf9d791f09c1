//! Moves out of a local that branches share, where `rustc` cannot be left to do it.

use super::borrowers::{NoBorrow, TypeOf};
use crate::frames::context::Here;
use crate::frames::lending::per_branch::PerBranch;
use crate::frames::mode::{CloneIf, Flag, Inferred, Mode, Yes};
use core::cell::{Cell, RefCell};
use core::marker::PhantomData;
use core::ops::{BitOr, Deref};
use core::panic::RefUnwindSafe;

/// A copy of a value that has to stay where it is, since other branches share it.
#[inline]
pub fn cloned<T: CloneIf<Yes>>(value: &T) -> T {
    value.clone_if()
}

/// Stands for the mode of a body, where only `rustc` knows it.
pub struct ModeOf<M>(PhantomData<fn() -> M>);

#[inline]
pub fn mode_of<M>(_here: &impl Here<Mode = M>) -> ModeOf<M> {
    ModeOf(PhantomData)
}

/// The mode here, except that it keeps frames only if a call under it makes the literal `keeps` a `Yes`.
#[inline]
pub fn least_mode<M, Kept, Keeps, Clones: Default, Sends: Default>(
    _here: &impl Here<Mode = M>,
    keeps: Keeps,
) -> Inferred<Keeps, Clones, Sends>
where
    M: Mode<Inferred = (Kept, Clones, Sends)>,
{
    Inferred(keeps, Clones::default(), Sends::default())
}

impl<M: Mode> ModeOf<M> {
    #[inline]
    pub fn clones(&self) -> bool {
        M::Clones::SET
    }

    /// As [`cloned`], in code that runs only if the mode clones.
    #[inline]
    pub fn cloned<T: CloneIf<M::Clones>>(&self, value: &T) -> T {
        value.clone_if()
    }

    /// As `way.of(value)`, in code that runs only if the mode clones.
    #[inline]
    pub fn receiver<'a, T: ?Sized, W: Way<'a, T, M>>(&self, _way: W, value: &'a T) -> W::Receiver {
        W::receiver(value)
    }

    /// The flag that says whether the mode clones, for a bound with a message of its own.
    #[inline]
    pub fn clones_flag(&self) -> PhantomData<M::Clones> {
        PhantomData
    }
}

/// Checks that a function which is called `drop` is the standard one. Each function has a type of its own.
#[inline]
pub fn same_function<F>(_: F, _: F) {}

/// A receiver that stays where it is. Methods are found through it.
pub struct InPlace<'a, T: ?Sized>(&'a T);

impl<T: ?Sized> Deref for InPlace<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0
    }
}

/// A local that has been handed on to the code after a shift. What stays behind can only be read.
pub struct Frozen<'a, T, M>(pub &'a PerBranch<T, M>);

impl<T, M: Mode> Deref for Frozen<'_, T, M> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0
    }
}

/// How to give a local to its last method call, which may or may not take `self`.
///
/// A clone serves either way, if nothing can tell it from the original. That rules out a type with a `Cell` in it, which
/// is what `RefUnwindSafe` says. An iterator or a collection is cloned even so, as its methods often do take `self`.
/// `(&&&&type_of(&local)).last_use()` finds the first impl that applies, going from four `&` to one.
pub trait LastUse {
    type Way;

    fn last_use(self) -> Self::Way;
}

pub struct ByValue;
pub struct ByReference;

macro_rules! ways {
    ($question:ident: $($asked:ty where T: ($($bound:tt)*) => $way:ident;)*) => {$(
        impl<T: $($bound)*> $question for $asked {
            type Way = $way;

            #[inline]
            fn last_use(self) -> $way {
                $way
            }
        }
    )*};
}

ways! { LastUse:
    &&&TypeOf<T> where T: (Clone + RefUnwindSafe) => ByValue;
    &&TypeOf<T> where T: (Clone + IntoIterator) => ByValue;
    &TypeOf<T> where T: (?Sized) => ByReference;
}

/// Stands in for [`LastUse`] where only `rustc` knows the mode, and a multi-shot one would evidently need the local to be
/// `Clone`. If it is not, this code never runs. It only has to compile, whichever way the method takes its receiver.
pub trait LastUseOfCloned {
    type Way;

    fn last_use(self) -> Self::Way;
}

ways! { LastUseOfCloned:
    &&&TypeOf<T> where T: (Clone + RefUnwindSafe) => ByValue;
    &&TypeOf<T> where T: (Clone + IntoIterator) => ByValue;
    &TypeOf<T> where T: (Clone) => ByReference;
    TypeOf<T> where T: (Sized) => ByValue;
}

/// Comes before [`LastUse`] where the method is `into_inner`, which on these types does take `self`.
pub trait IntoInner: Sized {
    #[inline]
    fn last_use(self) -> ByValue {
        ByValue
    }
}

impl<T> IntoInner for &&&&TypeOf<Cell<T>> {}
impl<T> IntoInner for &&&&TypeOf<RefCell<T>> {}
impl<T> IntoInner for &&&&TypeOf<crate::Shared<T>> {}

/// How to get at a local whose field is used by value: only a field that is not `Copy` needs the local itself.
/// The answers for several fields are joined with `|`.
pub trait FieldUse {
    type Way;

    fn field_use(self) -> Self::Way;
}

impl<T: Copy> FieldUse for &&TypeOf<T> {
    type Way = ByReference;

    #[inline]
    fn field_use(self) -> ByReference {
        ByReference
    }
}

impl<T: ?Sized> FieldUse for &TypeOf<T> {
    type Way = ByValue;

    #[inline]
    fn field_use(self) -> ByValue {
        ByValue
    }
}

impl<Other> BitOr<Other> for ByReference {
    type Output = Other;

    #[inline]
    fn bitor(self, other: Other) -> Other {
        other
    }
}

impl<Other> BitOr<Other> for ByValue {
    type Output = Self;

    #[inline]
    fn bitor(self, _: Other) -> Self {
        self
    }
}

/// What [`ModeOf::receiver`] makes of a place.
pub trait Way<'a, T: ?Sized, M> {
    type Receiver;

    fn receiver(value: &'a T) -> Self::Receiver;
}

impl<T: CloneIf<M::Clones>, M: Mode> Way<'_, T, M> for ByValue {
    type Receiver = T;

    #[inline]
    fn receiver(value: &T) -> T {
        value.clone_if()
    }
}

impl<'a, T: ?Sized + 'a, M> Way<'a, T, M> for ByReference {
    type Receiver = InPlace<'a, T>;

    #[inline]
    fn receiver(value: &'a T) -> InPlace<'a, T> {
        InPlace(value)
    }
}

impl ByValue {
    #[inline]
    pub fn take<T: CloneIf<M::Clones>, M: Mode>(self, local: &mut PerBranch<T, M>) -> T {
        PerBranch::take(local)
    }

    #[inline]
    pub fn of<T: Clone>(self, value: &T) -> T {
        value.clone()
    }
}

impl ByReference {
    #[inline]
    pub fn take<T, M>(self, local: &mut PerBranch<T, M>) -> PerBranch<T, M> {
        local[NoBorrow].hand_on()
    }

    #[inline]
    pub fn of<T: ?Sized>(self, value: &T) -> InPlace<'_, T> {
        InPlace(value)
    }
}

/// The left side of a comparison whose right side may change it. `(&&type_of(&left)).early(&left)` copies it if it can.
/// If it cannot, Rust would have borrowed it, and so nothing changes it.
pub trait Compared<T: ?Sized> {
    type Early;

    fn early(self, left: &T) -> Self::Early;
}

#[derive(Clone, Copy)]
pub struct CopiedEarly<T>(T);
#[derive(Clone, Copy)]
pub struct Unchanged;

impl<T: Copy> Compared<T> for &&TypeOf<T> {
    type Early = CopiedEarly<T>;

    #[inline]
    fn early(self, left: &T) -> CopiedEarly<T> {
        CopiedEarly(*left)
    }
}

impl<T: ?Sized> Compared<T> for &TypeOf<T> {
    type Early = Unchanged;

    #[inline]
    fn early(self, _: &T) -> Unchanged {
        Unchanged
    }
}

impl<T> CopiedEarly<T> {
    #[inline]
    pub fn or(&self, _: &T) -> &T {
        &self.0
    }
}

impl Unchanged {
    #[inline]
    pub fn or<'a, T: ?Sized>(&self, left: &'a T) -> &'a T {
        left
    }
}
