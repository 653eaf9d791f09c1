//! `capture!`, which copies the continuation and goes on.
//!
//! It is a shift that comes straight back. The request goes out to the prompt, captures the frames as `k`, and puts a
//! clone of `k` in their place. It then returns through the nested drivers that it crossed, carrying `k`. The frame on
//! top, which is part of `k` too, tells this first arrival from those of later resumptions.

use super::framed::Framed;
use crate::frames::context::Step;
use crate::frames::continuation::{Continuation, Resumable};
use crate::frames::driver::request::{Manner, Passage, Request};
use crate::frames::driver::{Driver, Ran};
use crate::frames::mode::{Flags, Mode, Yes};
use crate::frames::pending::{PendingShift, Way, has_arrived};
use crate::frames::prompt::Prompt;
use crate::frames::stack::{Frame, Origin};

/// How the code after a `capture!` is reached.
pub enum Arrival<K, A> {
    /// For the first time, with the copy.
    Captured(K),
    /// By a resumption of the copy, with its value.
    Resumed(A),
}

/// A continuation that `capture!` can make.
#[diagnostic::on_unimplemented(
    message = "`capture!` makes a `Cont` or a `SendCont`, and `{Self}` is neither",
    note = "the computation goes on after it, so the continuation has to be a copy"
)]
pub trait Copyable<'a>: Continuation<'a> + Resumable<'a> + Clone {}

#[diagnostic::do_not_recommend]
impl<'a, K: Continuation<'a> + Resumable<'a> + Clone> Copyable<'a> for K {}

type Value<'a, K> = <K as Continuation<'a>>::Value;

impl<'k, 's, 'p, 'a, B, M: Mode, W: Way> PendingShift<'k, 's, 'p, 'a, B, B, M, W> {
    /// Copies the frames up to the prompt, without that prompt.
    #[inline]
    pub(crate) fn copy<K>(self) -> Step<'k, 's, Arrival<K, Value<'a, K>>>
    where
        K: Copyable<'a> + Continuation<'a, Value: 'p, Answer = B, Mode = M>,
    {
        let Self { driver, destination, at, .. } = self;
        // The request passes `wind!`s without leaving them, so a refusal further out would skip their `after`.
        driver.admit(destination, Flags::of::<M>(), at);
        let ops = const { &Framed::<Yes, ()>::ops(arrive::<K>) };
        let request = const { &Request::owning::<()>(copy::<K, W>, Passage::of::<M, Value<'a, K>>(Manner::Copying)) };
        // SAFETY: the context has been given up, and the request owns nothing. The caller expects what `arrive` gives.
        unsafe {
            Framed::<Yes, ()>::push::<M>(driver, ops, ()).leave();
            driver.submit(request, (), destination.0, Some(at));
        }
        Step::new(None)
    }
}

/// # Safety
/// As for [`Request::run`]. The request came from [`PendingShift::copy`], with these types.
unsafe fn copy<'a, K: Copyable<'a>, W: Way>(driver: Driver<'_>) -> Ran {
    // SAFETY: the destination has `K`'s types, and `admit` has checked the mode of the frames. They go on at once, as
    // far as `arrive`, which takes `k`.
    unsafe {
        if !has_arrived::<W>(driver) {
            return Ran::Leaving;
        }
        // The copy has to know this prompt again if it is resumed under it.
        if driver.prompt() == Prompt::NAMELESS {
            driver.set_prompt(Prompt::fresh());
        }
        let at = driver.requested_at();
        let k = K::capture(driver.take_stack(), Origin::new(driver.prompt().opened(), || at));
        driver.set_stack(k.clone().into_frames().into_suspended().into_parts().0);
        driver.submit(const { &Request::owning::<K>(|_| Ran::On, Passage::Returns) }, k, None, Some(at));
    }
    Ran::On
}

/// # Safety
/// As for [`Ops::run`](crate::frames::stack::Ops::run), where [`PendingShift::copy`] pushed the frame for this `K`.
unsafe fn arrive<'a, K: Copyable<'a>>(_: Frame, driver: Driver<'_>) -> Ran {
    // SAFETY: the frame below expects an arrival. The mailbox holds `k` while the request is returning, and otherwise
    // the value of a resumption.
    unsafe {
        driver.drop_top();
        driver.post::<Arrival<K, Value<'a, K>>>(match driver.request().passage {
            Passage::Returns => Arrival::Captured(driver.accept()),
            _ => Arrival::Resumed(driver.collect()),
        });
    }
    Ran::On
}
