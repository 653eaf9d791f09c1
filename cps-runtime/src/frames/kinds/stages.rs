//! Lets a coroutine change the answer type. Each answer type that it goes through is a *stage*.
//!
//! In `reset!(shift!(|k| k(1).to_string()) + 1)` the reset gives a `String`, but the code after the shift gives a
//! number. So that body starts at a stage for `String`, and the shift takes it to one for `i32`.
//!
//! Chained closures prove by their types that each call gets the answer type which the last one left. A coroutine's
//! code may run in any order, so here each stage has a number, and each call checks that it starts from the current
//! one.

use super::coroutine::{Returned, Scope, Shifted, Task};
use crate::frames::context::{Brand, Cx, Here, Running, Step};
use crate::frames::driver::Driver;
use crate::frames::mode::{Mode, No, Yes};
use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

/// Which stage a body is at. It is atomic only so that the coroutine can be `Send`.
#[derive(Default)]
pub(in crate::frames) struct Progress {
    made: AtomicU32,
    current: AtomicU32,
    /// The stage whose type is what the body's continuation gives, plus one.
    last: AtomicU32,
}

impl Progress {
    /// Panics unless the body has come to the stage at which it may return.
    pub fn expect_end(&self) {
        assert!(self.current.load(Relaxed) + 1 == self.last.load(Relaxed), "a body ended with the wrong answer type");
    }
}

/// A point of the body at which the reset's answer type is `T`.
pub struct Stage<'k, T>(u32, Brand<(&'k (), T)>);

impl<T> Clone for Stage<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stage<'_, T> {}

/// The task of a body that starts with the answer type `C`, and whose continuation gives `B`.
pub struct Staged<'k, 'e, B, C, M> {
    /// Its own answer type is never used.
    task: Task<'k, Scope<'e, (), M>>,
    progress: &'k Progress,
    types: Brand<(B, C)>,
}

impl<B, C, M> Clone for Staged<'_, '_, B, C, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B, C, M> Copy for Staged<'_, '_, B, C, M> {}

impl<'k, 'e, B, C, M: Mode> Staged<'k, 'e, B, C, M> {
    /// # Safety
    /// The task has just started, with the answer type `C`. It returns only once `progress` has passed `expect_end`.
    /// `progress` is new, and no other `Staged` has this brand.
    #[inline]
    pub(in crate::frames) unsafe fn new(task: Task<'k, Scope<'e, (), M>>, progress: &'k Progress) -> Self {
        Self { task, progress, types: PhantomData }
    }

    /// The stage at which the body starts.
    #[inline]
    pub fn first(self) -> Stage<'k, C> {
        Stage(0, PhantomData)
    }

    /// A new stage, for a call to lead to.
    #[inline]
    pub fn stage<T>(self) -> Stage<'k, T> {
        // This checks that no other thread is making one.
        self.task.driver();
        let number = self.progress.made.load(Relaxed).checked_add(1).filter(|&number| number < u32::MAX);
        let number = number.expect("a body has too many stages");
        self.progress.made.store(number, Relaxed);
        Stage(number, PhantomData)
    }

    /// Says at which stage the body returns.
    #[inline]
    pub fn ends_at(self, stage: Stage<'k, B>) {
        self.progress.last.store(stage.0 + 1, Relaxed);
    }

    /// The context for one call, which takes the answer type from one stage to another.
    #[inline]
    pub fn between<'s, From: 'e, To: 'e>(
        self,
        from: Stage<'k, From>,
        to: Stage<'k, To>,
    ) -> Cx<'k, 's, 'e, To, From, M> {
        let driver = self.task.start_call();
        assert!(self.progress.current.load(Relaxed) == from.0, "a shifting call was made with the wrong answer type");
        self.progress.current.store(to.0, Relaxed);
        // SAFETY: the coroutine is on top of the driver's stack, and the calls so far have left the answer type `From`.
        unsafe { Cx::new(driver) }
    }
}

impl<'k, 's, A> Step<'k, 's, A> {
    /// As [`Self::on`].
    #[inline]
    pub fn on_stage<'e, B, C, M: Mode>(
        self,
        staged: Staged<'k, 'e, B, C, M>,
    ) -> Result<Returned<A>, Shifted<'k, 's, 'e, A, (), M>> {
        self.on(staged.task)
    }
}

// SAFETY: it is the task's driver.
unsafe impl<B, C, M: Mode> Running for Staged<'_, '_, B, C, M> {
    #[inline]
    fn driver(&self) -> Driver<'_> {
        self.task.driver()
    }
}

impl<B, C, M: Mode> Here for Staged<'_, '_, B, C, M> {
    type Mode = M;
}

/// The flag that says whether a coroutine in a body of mode `M` has to be `Send`. If the mode clones, it never runs.
pub trait SendsCoroutine {
    type Flag;
}

impl<Sends> SendsCoroutine for (No, Sends) {
    type Flag = Sends;
}

impl<Sends> SendsCoroutine for (Yes, Sends) {
    type Flag = No;
}
