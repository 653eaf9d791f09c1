//! What a shift leaves with its driver.
//!
//! A handler cannot run at the shift, as it may drop frames that the native calls around the shift are still using. So
//! the shift submits a request, the native calls return, and the driver runs the request when it is idle.

use super::{Driver, Mail, Ran};
use crate::frames::mode::{Flag, Flags, Mode};
use crate::frames::prompt::Prompt;
use crate::frames::stack::{Place, Room};
use core::mem::MaybeUninit;

pub struct Request {
    /// Does what was asked, or returns [`Ran::Leaving`] if that is for a driver further out.
    ///
    /// # Safety
    /// The driver is idle, and has this request. It is not used again after a panic.
    pub run: unsafe fn(Driver<'_>) -> Ran,
    /// What the request owns, such as a handler.
    pub contents: Mail,
    pub passage: Passage,
}

/// What a request does to the frames of the nested drivers that it passes on its way out.
#[derive(Clone, Copy)]
pub enum Passage {
    /// It drops them.
    Drops,
    /// It drops them, and is an `abort!`, so the `escape!` that it is for may lie among them.
    Aborts,
    /// It takes them along, as part of a continuation.
    Captures(Capture),
    /// It is a `capture!` on its way back in, with the copy that it has made.
    Returns,
    /// It passes none, as it is a pause of the [kept driver](super::KeptDriver) that has it.
    Pauses,
}

#[derive(Clone, Copy)]
pub struct Capture {
    /// What the continuation may do with the frames.
    pub mode: Flags,
    pub manner: Manner,
    /// The value that the continuation is resumed with.
    pub value: Mail,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Plain,
    /// The continuation may have another answer type than the prompt.
    Changing,
    /// It is a `capture!`. The body is not really left, so no `wind!` notices.
    Copying,
}

impl Request {
    pub const NONE: &Self = &Self::owning::<()>(no_shift, Passage::Drops);

    /// A request that owns a `T` in the mailbox.
    pub const fn owning<T>(run: unsafe fn(Driver<'_>) -> Ran, passage: Passage) -> Self {
        Self { run, contents: Mail::of::<T>(), passage }
    }
}

impl Passage {
    /// For a continuation of mode `M` that takes an `A`.
    pub const fn of<M: Mode, A>(manner: Manner) -> Self {
        if !M::Keeps::SET {
            return Self::Drops;
        }
        Self::Captures(Capture { mode: Flags::of::<M>(), manner, value: Mail::of::<A>() })
    }
}

fn no_shift(_: Driver<'_>) -> Ran {
    unreachable!("a step without a value comes only from a request")
}

impl Driver<'_> {
    /// # Safety
    /// The caller runs the driver. What the request owns is in place, and stays valid until the request is run or cancelled,
    /// even if its step is dropped. No other context is given out until then. The caller answers for what the old request owned.
    #[inline]
    pub unsafe fn set_request(self, request: &'static Request) {
        self.state().request.set(request);
    }

    /// Makes a request that owns `contents`, for a shift written at `at`. With a `target` it is for that prompt.
    ///
    /// # Safety
    /// As for [`Self::set_request`]. The request takes a `T` from the mailbox, and `contents` outlives every frame that
    /// it drops or captures first. A request that may leave this driver has its place.
    #[inline]
    pub unsafe fn submit<T>(self, request: &'static Request, contents: T, target: Option<Prompt>, at: Option<Place>) {
        if let Some(target) = target {
            self.state().target.set(MaybeUninit::new(target));
        }
        if let Some(at) = at {
            self.state().requested_at.set(MaybeUninit::new(at));
        }
        // SAFETY: the contents are posted before the request can be seen.
        unsafe {
            self.post(contents);
            self.set_request(request);
        }
    }

    /// Ends the request, and takes what it owns.
    ///
    /// # Safety
    /// The caller runs the driver. Its request was submitted with a `T`.
    #[inline]
    pub unsafe fn accept<T>(self) -> T {
        self.state().request.set(Request::NONE);
        // SAFETY: `submit` posted the `T`, and the request can no longer drop it.
        unsafe { self.collect() }
    }

    /// Ends the request, if there is one, and drops what it owns.
    ///
    /// # Safety
    /// The caller runs the driver. Its request has not started to run.
    #[inline]
    pub unsafe fn cancel(self) {
        // SAFETY: the request is ended first, so this happens once.
        unsafe { (self.state().request.replace(Request::NONE).contents.drop)(self) }
    }

    /// # Safety
    /// The request came from [`Self::submit`], with a place.
    #[inline]
    pub unsafe fn requested_at(self) -> Place {
        // SAFETY: `submit` wrote the place, and `forward_request` copies it.
        unsafe { self.state().requested_at.get().assume_init() }
    }

    /// # Safety
    /// The request came from [`Self::submit`], with a target.
    #[inline]
    pub unsafe fn target(self) -> Prompt {
        // SAFETY: `submit` wrote the target, and `forward_request` copies it.
        unsafe { self.state().target.get().assume_init() }
    }

    /// Moves the request to another driver.
    ///
    /// # Safety
    /// As for [`Self::forward_mail`], which has moved what the request owns. `other` has no request.
    #[inline]
    pub unsafe fn forward_request(self, other: Driver<'_>) {
        let (from, to) = (self.state(), other.state());
        to.requested_at.set(from.requested_at.get());
        to.target.set(from.target.get());
        to.request.set(from.request.replace(Request::NONE));
    }

    /// Runs the request. Where the shift was inlined, the optimiser inlines this call too.
    ///
    /// # Safety
    /// The driver is idle. It is not used again after a panic.
    #[inline]
    pub unsafe fn handle(self) -> Ran {
        // SAFETY: `Request::run` asks the same, of the driver that has the request.
        unsafe { (self.request().run)(self) }
    }

    /// Gives the stack the chunk that a one-shot continuation needs, and runs the request again.
    ///
    /// # Safety
    /// The caller is the driver's request, and has taken nothing from it yet.
    #[cold]
    #[inline(never)]
    pub unsafe fn retry_with_chunk(self) -> Ran {
        // SAFETY: a request runs on an idle driver, and this one is still whole.
        unsafe {
            self.set_stack(self.stack().grown(const { &Room::of::<()>(false) }));
            self.handle()
        }
    }
}
