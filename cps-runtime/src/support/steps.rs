//! Asks the types along a finder whether one of its steps is *custom*: an `IndexMut`, a `DerefMut` or an `AsMut` that is
//! not the standard library's. Such a step can open a cell, so its parts need a proxy (see `frames::lending`).
//!
//! Generated code starts with `Steps(0)`, and asks about each place on the way, in code that never runs:
//!
//! ```text
//! let answer = steps.at(&board.rows, Indexed(&at)).target();
//! let answer = steps.note(answer.0, answer).take();
//! steps.note(answer.0, answer);
//! ```
//!
//! `target` looks behind a standard pointer. Of the three methods called `take`, the first that applies is chosen. That of
//! a [`NonStandard`] makes the literal a `Yes`, and otherwise `rustc` makes it a [`No`].

use super::arguments::Wanted;
use super::checks::Never;
use super::exits::diverge;
use super::refind::Accessible;
use crate::frames::context::Here;
use crate::frames::lending::lender::Part;
use crate::frames::mode::{Flag, Mode, No, Yes};
use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::slice::SliceIndex;

/// The steps of a finder. The flag `Custom` is set if one of them may be.
#[derive(Clone, Copy)]
pub struct Steps<Custom>(pub Custom);

impl<Custom> Steps<Custom> {
    /// Starts the questions. They borrow places that the finder has borrowed already, and the borrow checker skips
    /// what follows a `!`. Given as `unreached()`, its type is known too late for the lint against unreachable code.
    pub fn ask(self, _: Never) {}

    pub fn at<T: ?Sized, Kind>(self, _place: &T, _kind: Kind) -> Step<T, Kind, Custom> {
        diverge()
    }

    /// Shows that no trait of the user's has taken the question: the field needs the answer's type to be known already.
    pub fn note<T>(self, _field: (), answer: Answer<T>) -> T {
        answer.1
    }

    /// Checks the steps to a receiver, which the finder takes mutably though the method may take `&self`.
    #[inline]
    pub fn to_receiver<T: ?Sized, How, M: Mode>(self, _receiver: Part<T, How>, _here: &impl Here<Mode = M>)
    where
        Custom: Flag<And<M::Clones>: Reaches<How>>,
    {
    }
}

/// What only a method of this module can give.
pub struct Answer<T = ()>(pub (), T);

/// A receiver that the callee takes as `How` says can be found mutably. `Self` is set if that takes a custom step.
#[diagnostic::on_unimplemented(
    message = "this receiver lies behind a custom `Index` or `Deref`, and the method may take it as `&` or as `&mut`",
    label = "in multi-shot code, the receiver has to be found before the method is known",
    note = "borrow it as the method does: `(&grid[at]).method()` or `(&mut grid[at]).method()`"
)]
pub trait Reaches<How> {}

#[diagnostic::do_not_recommend]
impl<How> Reaches<How> for No {}
#[diagnostic::do_not_recommend]
impl Reaches<Wanted> for Yes {}

/// The place may be dereferenced, as for a field.
pub struct Dereferenced;
/// The place is dereferenced unless it has the type of this part.
pub struct Coerced<P>(P);
/// The place is indexed with this key.
pub struct Indexed<'a, Key>(pub &'a Key);
/// The place is the receiver of an accessor.
pub struct Reborrowed;
/// `as_mut` is called on the place.
pub struct Converted;
/// `as_deref_mut` is called on the place.
pub struct DereferencedInside;
/// The steps to the place are out of sight, as those of a route are.
pub struct Unseen;

/// Coerces a place as the finder will, which settles the part's type.
pub fn coerced<T: ?Sized, How>(part: Part<T, How>, _place: &mut T) -> Coerced<Part<T, How>> {
    Coerced(part)
}

/// The standard library takes this step from a `Self`.
pub trait Standard<Kind> {}

macro_rules! standard {
    ($([$($generics:tt)*] $kind:ty: $($place:ty),*;)*) => {$(standard!(@each [$($generics)*] $kind: $($place),*);)*};
    (@each $generics:tt $kind:ty: $($place:ty),*) => {$(standard!(@one $generics $kind: $place);)*};
    (@one [$($generics:tt)*] $kind:ty: $place:ty) => { impl<$($generics)*> Standard<$kind> for $place {} };
}

standard! {
    [T] Dereferenced: Vec<T>;
    [] Dereferenced: String;
    [T: ?Sized, How] Coerced<Part<T, How>>: T;
    [T, Key: SliceIndex<[T]>] Indexed<'_, Key>: [T], Vec<T>;
    [T, Key: SliceIndex<[T]>, const LENGTH: usize] Indexed<'_, Key>: [T; LENGTH];
    [Key: SliceIndex<str>] Indexed<'_, Key>: str, String;
    [T] Indexed<'_, usize>: VecDeque<T>;
    [T: Accessible + ?Sized] Reborrowed: T;
    [T] Converted: &mut Option<T>;
    [T, E] Converted: &mut Result<T, E>;
    [T: ?Sized] DereferencedInside: Option<Box<T>>, Option<&mut T>;
    [T] DereferencedInside: Option<Vec<T>>;
}

/// Some method may be called for this step from a `Self`.
pub trait Overloaded<Kind> {}

impl<T: DerefMut + ?Sized> Overloaded<Dereferenced> for T {}
impl<T: DerefMut + ?Sized, P> Overloaded<Coerced<P>> for T {}
impl<T: ?Sized, Key> Overloaded<Indexed<'_, Key>> for T {}
impl<T: ?Sized> Overloaded<Reborrowed> for T {}
impl<T: ?Sized> Overloaded<Converted> for T {}
impl<T: ?Sized> Overloaded<DereferencedInside> for T {}
impl<T: ?Sized> Overloaded<Unseen> for T {}

/// A step of some kind from a place of type `T`. A method call dereferences it to the next three types in turn.
pub struct Step<T: ?Sized, Kind, Custom>(Pointer<T, Kind, Custom>);
/// The step may be from a standard pointer's target.
pub struct Pointer<T: ?Sized, Kind, Custom>(NonStandard<T, Kind, Custom>);
/// The step may call a method that is not the standard library's.
pub struct NonStandard<T: ?Sized, Kind, Custom>(Absent<T, Kind, Custom>);
/// The step calls no method.
pub struct Absent<T: ?Sized, Kind, Custom>(PhantomData<(Kind, Custom, T)>);

macro_rules! falls_back {
    ($($first:ident => $next:ident,)*) => {$(
        impl<T: ?Sized, Kind, Custom> Deref for $first<T, Kind, Custom> {
            type Target = $next<T, Kind, Custom>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

falls_back!(Step => Pointer, Pointer => NonStandard, NonStandard => Absent,);

macro_rules! targets {
    ($([$($generics:tt)*] $step:ident<$pointer:ty> => $target:ty;)*) => {$(
        impl<Kind, Custom, $($generics)*> $step<$pointer, Kind, Custom> {
            pub fn target(&self) -> Answer<Step<$target, Kind, Custom>> {
                diverge()
            }
        }
    )*};
}

targets! {
    [T: Standard<Kind> + ?Sized] Step<T> => T;
    [T: ?Sized] Pointer<&mut T> => T;
    [T: ?Sized] Pointer<Box<T>> => T;
    [T] Pointer<Vec<T>> => [T];
    [] Pointer<String> => str;
    [T: ?Sized] Absent<T> => T;
}

impl<T: Standard<Kind> + ?Sized, Kind, Custom> Step<T, Kind, Custom> {
    pub fn take(&self) -> Answer {
        Answer((), ())
    }
}

impl<T: Overloaded<Kind> + ?Sized, Kind> NonStandard<T, Kind, Yes> {
    pub fn take(&self) -> Answer {
        Answer((), ())
    }
}

impl<T: ?Sized, Kind, Custom> Absent<T, Kind, Custom> {
    pub fn take(&self) -> Answer {
        Answer((), ())
    }
}
