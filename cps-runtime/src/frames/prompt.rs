//! What tells one prompt from another, and the tags through which users name them.
//!
//! A prompt is known by a number, not by an address, since a continuation takes a copy of it along.

use super::context::Invariant;
use core::fmt;
use core::marker::PhantomData;
#[cfg(target_has_atomic = "64")]
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
#[cfg(not(target_has_atomic = "64"))]
use portable_atomic::AtomicU64;

/// What a stack runs under: a number that is never used twice, above four flags.
///
/// Stacks with the same number have the same answer type, and the same lifetime for what lies outside them.
#[derive(Clone, Copy, PartialEq)]
pub struct Prompt(u64);

impl Prompt {
    /// The stack was captured up to this prompt, but does not include it, as with `control!`.
    const OPEN: u64 = 1;
    /// The number is that of an `escape!`, which has no stack of its own.
    const ESCAPE: u64 = 2;
    /// A shift has changed the stack's answer type.
    const CHANGED: u64 = 4;
    /// The `escape!` has a frame, so that its body can be captured.
    const MARKED: u64 = 8;
    const STEP: u64 = 16;

    /// A `reset!`. It gets a number only if something has to tell it from others.
    pub const NAMELESS: Self = Self(0);
    /// No prompt: shifts pass through to the driver further out, as they do through a `wind!`.
    pub const THROUGH: Self = Self(Self::OPEN);

    #[cfg(feature = "std")]
    #[inline]
    pub fn fresh() -> Self {
        const BLOCK: u64 = Prompt::STEP << 16;
        std::thread_local!(static NEXT: core::cell::Cell<u64> = const { core::cell::Cell::new(0) });
        let next = NEXT.get();
        let number = if next.is_multiple_of(BLOCK) { reserve(BLOCK) } else { next };
        NEXT.set(number + Self::STEP);
        Self(number)
    }

    #[cfg(not(feature = "std"))]
    #[inline]
    pub fn fresh() -> Self {
        Self(reserve(Self::STEP))
    }

    #[inline]
    pub fn fresh_escape(is_marked: bool) -> Self {
        Self(Self::fresh().0 | Self::ESCAPE | if is_marked { Self::MARKED } else { 0 })
    }

    #[inline]
    pub fn fresh_changed() -> Self {
        Self(Self::fresh().0 | Self::CHANGED)
    }

    #[inline]
    pub fn is_escape(self) -> bool {
        self.0 & Self::ESCAPE != 0
    }

    #[inline]
    pub fn is_marked(self) -> bool {
        self.0 & Self::MARKED != 0
    }

    #[inline]
    pub fn opened(self) -> Self {
        Self(self.0 | Self::OPEN)
    }

    /// Whether a stack under this was captured up to `other`, without that prompt.
    #[inline]
    pub fn continues(self, other: Self) -> bool {
        self == other.opened()
    }

    /// A number that changes whenever a shift changes the stack's answer type.
    ///
    /// Code that skips part of a computation, such as an `abort!`, compares the epochs at both ends. If they are the
    /// same, the frames that it goes on with still give the right type.
    #[inline]
    pub fn epoch(self) -> u64 {
        if self.0 & Self::CHANGED == 0 { 0 } else { self.0 | Self::OPEN }
    }
}

/// The first of `count` unused numbers. It is not zero.
fn reserve(count: u64) -> u64 {
    static TAKEN: AtomicU64 = AtomicU64::new(0);
    let first = TAKEN.fetch_add(count, Relaxed) + count;
    if first > u64::MAX / 2 {
        super::abort("the numbers for prompts have run out");
    }
    first
}

/// The name of a [`prompt!`](crate::prompt) or an [`escape!`](crate::escape), whose value has the type `R`.
///
/// A shift or an `abort!` that is given a tag goes to that prompt, past any others on the way.
///
/// A tag cannot outlive its prompt, for which `'p` stands. The last parameter matters only to a handler that keeps its
/// continuation for longer than that; see [`Outside`].
pub struct Tag<'p, R: 'p, O: 'p = Outside<'p>> {
    pub(super) prompt: Prompt,
    brand: Invariant<(&'p (), R)>,
    outside: PhantomData<O>,
}

/// In `Tag<'p, R, Outside<'a>>`, says that continuations captured up to the prompt may live for `'a`.
///
/// The prompt's body can then borrow only what outlives `'a`. `#[cps]` writes this for the parameters of a function
/// that needs it. Write it yourself in a struct, or in a function that only passes the tag on.
pub struct Outside<'a>(PhantomData<&'a ()>);

impl<R, O> Tag<'_, R, O> {
    /// # Safety
    /// The prompt's answer type is `R`, and what lies outside it outlives both `'p` and `O`.
    #[inline]
    unsafe fn new(prompt: Prompt) -> Self {
        Self { prompt, brand: PhantomData, outside: PhantomData }
    }
}

impl<'p, 'a: 'p, R: 'a> Tag<'p, R, Outside<'a>> {
    /// This tag for as long as its continuations may live, so that a handle around it needs one lifetime and not two.
    ///
    /// A use outside the prompt is then a panic, not a compile error.
    #[inline]
    #[must_use]
    pub fn unscoped(self) -> Tag<'a, R> {
        // SAFETY: `'p` only restricts the body: `prompt` chooses it to be the longest `'a` that it allows.
        unsafe { Tag::new(self.prompt) }
    }
}

impl<R: 'static, O> Tag<'_, R, O> {
    /// What [`abort!`](crate::abort) needs of this tag, without its lifetime.
    #[inline]
    #[must_use]
    pub fn exit(self) -> Exit<R> {
        Exit(self.prompt, PhantomData)
    }
}

/// A way to [`abort!`](crate::abort) to a prompt or an escape, from [`Tag::exit`].
///
/// It has no lifetime, so the exits of several prompts can go in one `Vec`. A use outside its prompt is a panic.
pub struct Exit<R>(Prompt, PhantomData<fn(R) -> R>);

impl<R> Clone for Exit<R> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Exit<R> {}

impl<R> fmt::Debug for Exit<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Exit").field(&(self.0.0 / Prompt::STEP)).finish()
    }
}

/// What `abort!` takes.
///
/// # Safety
/// `prompt` names a prompt or an escape whose answer type is `Answer`. An `Answer` outlives the frames
/// above that prompt.
#[diagnostic::on_unimplemented(message = "`abort!` takes a `Tag` or an `Exit`, and `{Self}` is neither")]
pub unsafe trait Target {
    type Answer;

    fn prompt(self) -> Prompt;
}

// SAFETY: a tag has the answer type of its prompt, which is named outside the prompt's body.
unsafe impl<R, O> Target for Tag<'_, R, O> {
    type Answer = R;

    #[inline]
    fn prompt(self) -> Prompt {
        self.prompt
    }
}

// SAFETY: `R` is `'static`.
unsafe impl<R> Target for Exit<R> {
    type Answer = R;

    #[inline]
    fn prompt(self) -> Prompt {
        self.0
    }
}

/// A tag on its way into a body, which may borrow for `'a`.
///
/// With a plain `Tag`, each lifetime in `R` would bound `'p` too. `rustc` would then ask of whatever the body borrows
/// that it outlive all of those.
pub struct NewTag<'p, 'a: 'p, R, O>(Prompt, Invariant<(&'p &'a (), R, O)>);

impl<'p, R: 'p, O: 'p> NewTag<'p, '_, R, O> {
    /// # Safety
    /// As for [`Tag::new`].
    #[inline]
    pub(super) unsafe fn new(prompt: Prompt) -> Self {
        Self(prompt, PhantomData)
    }

    #[inline]
    pub fn tag(self) -> Tag<'p, R, O> {
        // SAFETY: `new` was promised the answer type and the lifetimes that `Tag::new` asks for.
        unsafe { Tag::new(self.0) }
    }
}

impl<R, O> Clone for Tag<'_, R, O> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, O> Copy for Tag<'_, R, O> {}

impl<R, O> fmt::Debug for Tag<'_, R, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tag").field(&(self.prompt.0 / Prompt::STEP)).finish()
    }
}

// SAFETY: a tag holds no `R`. It is a number, and finds a prompt only on the thread that uses it.
unsafe impl<R, O> Send for Tag<'_, R, O> {}
// SAFETY: a shared reference gives only a copy of the number.
unsafe impl<R, O> Sync for Tag<'_, R, O> {}
impl<R, O> Unpin for Tag<'_, R, O> {}
