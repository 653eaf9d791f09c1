//! The chain that leads from a [nested driver](super::nested) out through those around it, and the walks along it.
//!
//! The chain ends at a driver that plain code started, with `reset!` or `resume`. No shift can cross that.

use super::Driver;
use crate::frames::mode::Flags;
use crate::frames::prompt::Prompt;
use crate::frames::stack::Place;
use core::cell::Cell;
use core::iter::successors;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

/// What a driver runs on: a [`Nesting`], or the place where plain code called. The low bits of the pointer tell which.
#[derive(Clone, Copy, PartialEq)]
pub struct Under<'d>(*const u8, PhantomData<&'d ()>);

impl<'d> Under<'d> {
    const NESTED: usize = 1;
    /// See [`Driver::is_borrowing`].
    const BORROWING: usize = 2;

    #[inline]
    pub fn plain_code(called_at: Place) -> Self {
        const { assert!(align_of::<core::panic::Location<'_>>() >= 4) };
        Self(ptr::from_ref(called_at).cast(), PhantomData)
    }

    #[inline]
    pub fn nested(nesting: &'d Nesting<'d>) -> Self {
        Self(ptr::from_ref(nesting).cast::<u8>().wrapping_add(Self::NESTED), PhantomData)
    }

    #[inline]
    pub fn with_borrowing(self, is_borrowing: bool) -> Self {
        Self(self.0.map_addr(|it| if is_borrowing { it | Self::BORROWING } else { it & !Self::BORROWING }), PhantomData)
    }

    #[inline]
    pub(super) fn is_borrowing(self) -> bool {
        self.0.addr() & Self::BORROWING != 0
    }

    #[inline]
    pub(super) fn get(self) -> Result<&'d Nesting<'d>, Place> {
        let pointer = self.0.map_addr(|address| address & !(Self::NESTED | Self::BORROWING));
        // SAFETY: the flag says which constructor made this, and that was given a reference for `'d`.
        unsafe { if self.0.addr() & Self::NESTED == 0 { Err(&*pointer.cast()) } else { Ok(&*pointer.cast()) } }
    }
}

/// Where and when a nested driver's body was first entered.
#[derive(Clone, Copy)]
pub struct Start {
    pub at: Place,
    /// See [`Prompt::epoch`].
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    pub epoch: u64,
}

/// What a nested driver's [boundary](super::nested::Boundary) is for, as far as other code has to know.
#[derive(Clone, Copy)]
pub enum Role {
    Plain,
    /// It has to know whether control is inside the body. The function tells it, with `true` on the way in.
    ///
    /// # Safety
    /// The function is given the nesting's own boundary, which nothing else is using.
    Watches(unsafe fn(NonNull<()>, bool)),
    /// It is a [`Lender`](crate::frames::lending::lender::Lender), or is `repr(C)` and starts with one.
    Lends,
}

/// The parts of a [`Nesting`] that are known at compile time.
pub struct Description {
    pub role: Role,
    /// What the frames of the outer driver allow a capture to do.
    pub mode: Flags,
}

/// How a nested driver lies in its outer one. It outlives the nested driver, and does not move.
pub struct Nesting<'d> {
    pub outer: Driver<'d>,
    /// The driver at which an untagged shift in `outer` stops.
    pub(super) nearest: Driver<'d>,
    pub(super) start: Start,
    description: &'static Description,
    boundary: NonNull<()>,
    /// Whether control is inside the body, for a boundary that watches.
    pub(super) is_inside: Cell<bool>,
    /// The boundary is being told of that, or has panicked then.
    is_turning: Cell<bool>,
    /// Whether this boundary watches, or one further out does.
    is_watched: bool,
    /// The way back in, while `turn_all` is using it.
    inner: Cell<*const Nesting<'static>>,
}

impl<'d> Nesting<'d> {
    /// # Safety
    /// `boundary` has the role in `description`. It stays where it is for as long as the result, and if it watches,
    /// nothing else uses it while `turn` runs.
    #[inline]
    pub(super) unsafe fn new(
        outer: Driver<'d>,
        start: Start,
        description: &'static Description,
        boundary: NonNull<()>,
    ) -> Self {
        let is_watched = matches!(description.role, Role::Watches(_)) || outer.nesting().is_ok_and(|it| it.is_watched);
        let (is_inside, is_turning, inner) = (Cell::new(false), Cell::new(false), Cell::new(ptr::null()));
        Self { outer, nearest: outer.nearest(), start, description, boundary, is_inside, is_turning, is_watched, inner }
    }

    /// The boundary, if it is a lender.
    #[inline]
    pub fn lender(&self) -> Option<NonNull<()>> {
        matches!(self.description.role, Role::Lends).then_some(self.boundary)
    }

    /// The nesting of the outer driver, unless plain code started that.
    #[inline]
    pub fn next(&self) -> Option<&'d Self> {
        self.outer.nesting().ok()
    }

    /// This nesting and those further out, as far as a shift to `destination` leaves them.
    fn up_to(&'d self, destination: Destination) -> impl Iterator<Item = &'d Self> {
        successors(Some(self), move |inner| inner.next().filter(|_| !destination.is(inner.outer.prompt())))
    }

    /// Panics unless the shift made `at`, of mode `needed`, may capture the frames of the outer driver.
    #[inline]
    pub(super) fn admit(&self, needed: Flags, at: Place) {
        let lacking = match self.description.mode {
            Flags { clones: false, .. } if needed.clones => ", multi",
            Flags { sends: false, .. } if needed.sends => ", send",
            Flags { keeps: false, .. } => "",
            _ => return,
        };
        cannot_capture(at, self.start.at, lacking)
    }

    /// Leaves the nestings from this one up to `destination`, or enters them in the opposite order.
    #[inline(never)]
    fn turn_all(&'d self, destination: Destination, is_entering: bool) {
        if !is_entering {
            return self.up_to(destination).for_each(|nesting| nesting.turn(false));
        }
        let mut next: *const Nesting<'_> = ptr::null();
        for nesting in self.up_to(destination) {
            nesting.inner.set(next);
            next = ptr::from_ref(nesting).cast();
        }
        // SAFETY: each `inner` has just been set to a nesting that is alive for `'d`, or to null.
        while let Some(nesting) = unsafe { next.as_ref() } {
            nesting.turn(true);
            next = nesting.inner.get();
        }
    }

    /// Tells a boundary that watches that its body is being entered or left, unless it knows.
    pub(super) fn turn(&self, is_entering: bool) {
        let Role::Watches(turn) = self.description.role else { return };
        if is_entering == self.is_inside.get() {
            return;
        }
        // A body whose `before` panics has not been entered, and one whose `after` panics has been left.
        self.is_inside.set(false);
        assert!(!self.is_turning.replace(true), "a `wind!` was entered from its own `before` or `after`");
        // SAFETY: `new` was promised that `turn` suits the boundary, and `is_turning` refuses a second call meanwhile.
        unsafe { turn(self.boundary, is_entering) };
        self.is_turning.set(false);
        self.is_inside.set(is_entering);
    }
}

/// The prompt that a shift stops at: a tag's, or with `None` the nearest.
#[derive(Clone, Copy)]
pub struct Destination(pub Option<Prompt>);

impl Destination {
    pub const NEAREST: Self = Self(None);

    /// Whether the shift stops at a driver with this prompt.
    #[inline]
    pub fn is(self, prompt: Prompt) -> bool {
        self.0.map_or(prompt != Prompt::THROUGH, |target| prompt == target)
    }
}

// These take `under` out of the driver before any call, so that the optimiser can keep the driver in registers.
impl<'d> Driver<'d> {
    /// The driver at which an untagged shift stops.
    #[inline]
    pub fn nearest(self) -> Self {
        // SAFETY: only a nested driver has the prompt `THROUGH`.
        if self.prompt() == Prompt::THROUGH { unsafe { self.nesting().unwrap_unchecked() }.nearest } else { self }
    }

    /// Panics unless a shift made `at` can reach the prompt `target`.
    #[inline]
    pub fn find(self, target: Prompt, at: Place) {
        #[inline(never)]
        fn search(mut under: Under<'_>, target: Prompt, at: Place) {
            assert!(!target.is_escape(), "the shift at {at} has the tag of an `escape!`, which only `abort!` can use");
            loop {
                match under.get() {
                    Err(boundary) => out_of_reach(at, boundary),
                    Ok(inner) if inner.outer.prompt() == target => return,
                    Ok(inner) => under = inner.outer.under(),
                }
            }
        }

        if self.prompt() != target {
            search(self.under(), target, at);
        }
    }

    /// Panics unless all the frames up to `destination` allow a capture of this mode, by a shift made `at`.
    #[inline]
    pub fn admit(self, destination: Destination, mode: Flags, at: Place) {
        if !destination.is(self.prompt())
            && let Ok(innermost) = self.nesting()
        {
            innermost.up_to(destination).for_each(|nesting| nesting.admit(mode, at));
        }
    }

    /// Tells the boundaries up to `destination` that control is leaving them, innermost first.
    #[inline]
    pub fn leave_to(self, destination: Destination) {
        if !destination.is(self.prompt()) {
            self.under().turn_all(destination, false);
        }
    }

    /// Undoes [`Self::leave_to`], outermost first.
    #[inline]
    pub fn enter_from(self, destination: Destination) {
        if !destination.is(self.prompt()) {
            self.under().turn_all(destination, true);
        }
    }
}

impl Under<'_> {
    #[cold]
    fn turn_all(self, destination: Destination, is_entering: bool) {
        if let Some(innermost) = self.get().ok().filter(|it| it.is_watched) {
            innermost.turn_all(destination, is_entering);
        }
    }
}

#[cold]
pub fn out_of_reach(shift: Place, boundary: Place) -> ! {
    panic!(
        "the shift at {shift} cannot reach its prompt: no tag crosses the `reset!` or plain `resume` at {boundary}\n\
         help: resume with `resume!(k, value)`, inside the prompt"
    )
}

#[cold]
fn cannot_capture(shift: Place, nesting: Place, flag: &str) -> ! {
    panic!(
        "the shift at {shift} cannot capture the code around {nesting}, which was not rewritten for such a continuation\n\
         help: put that code in a function with `#[cps(Answer{flag})]`"
    )
}
