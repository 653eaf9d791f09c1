//! The coroutine of a one-shot body that may change the answer type.

use crate::frames::context::{Cx, Step};
use crate::frames::mode::{Flag, Mode};
use crate::frames::kinds::parked::FutureSendIf;
use crate::frames::kinds::stages::{Progress, SendsCoroutine, Staged};

/// As `task`. The mode may be one that only `rustc` knows, but this panics if it turns out to clone.
#[inline(always)]
pub fn staged_task<'k, 's, 'e, B, C, M, A, F>(cx: Cx<'k, 's, 'e, B, C, M>, body: F) -> Step<'k, 's, A>
where
    M: Mode,
    (M::Clones, M::Sends): SendsCoroutine,
    F: for<'j> AsyncFnOnce(Staged<'j, 'e, B, C, M>) -> A + 's,
    F: for<'j> FutureSendIf<<(M::Clones, M::Sends) as SendsCoroutine>::Flag, (Staged<'j, 'e, B, C, M>,)>,
{
    assert!(!M::Clones::SET, "a coroutine cannot be resumed twice");
    let checked = async move |task: crate::frames::kinds::coroutine::Task<'_, _>| {
        let progress = Progress::default();
        // SAFETY: the task is starting, and the check comes next. The body's brand is fresh, so it can be `progress`'s.
        let value = body(unsafe { Staged::new(task.rebranded(), &progress) }).await;
        progress.expect_end();
        value
    };
    // SAFETY: the context is given up, the mode does not clone, and the coroutine is `Send` if the mode sends.
    Step::new(unsafe { super::run_coroutine::<(), M, _, _>(cx.driver, checked) })
}
