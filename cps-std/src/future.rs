//! Runs code as a [`Future`] on any executor, and lets it wait for other futures. It can recurse without a `Box`.
//!
//! ```
//! use cps_runtime::{cps, shifting};
//! use cps_std::future::{SendAwaiter, SendTask};
//!
//! #[cps(send)]
//! fn sum_to(n: u64, cx: SendAwaiter<'_>) -> u64 {
//!     if n == 0 { 0 } else { cx.wait(async { n }).cps() + sum_to(n - 1, cx) }
//! }
//!
//! fn spawn(_: impl Future<Output = u64> + Send + 'static) {}
//! spawn(SendTask::new(shifting!(send, |cx: SendAwaiter<'_>| sum_to(100, cx).cps())));
//! ```

use cps_runtime::{OnceCont, SendOnceCont, SendShiftingFnOnce, ShiftingFnOnce, Tag, cps, prompt, reset, shift};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

/// Why the body has stopped. `K` is the rest of it, which is resumed with the waker of the current poll.
enum Stop<K> {
    /// It needs the waker in order to poll a future, so resume it at once.
    Asking(K),
    /// The future that it waits for is not ready.
    Pending(K),
    Done,
}

/// Defines the types twice: for one thread, and with `Send`.
macro_rules! tasks {
    ($(#[$doc:meta])* $Task:ident, $Awaiter:ident, $Step:ident, $Cont:ident, $Body:ident, $($Send:ident)?) => {
        /// Why a task's body has stopped. Only signatures name it.
        pub struct $Step<'a>(Stop<$Cont<'a, Waker, Self>>);

        /// Lets a task's body wait for futures.
        pub struct $Awaiter<'a>(Tag<'a, $Step<'a>>);

        #[cps]
        impl<'a> $Awaiter<'a> {
            /// Suspends the body until the future is ready, as `.await` does. The future may borrow locals.
            ///
            /// # Panics
            /// If it is called from outside the body that was given this handle.
            pub fn wait<F: IntoFuture<IntoFuture: $($Send)?> $(+ $Send)?>(&self, future: F) -> F::Output {
                let mut future = pin!(future.into_future());
                let mut waker = shift!(self.0, |k: $Cont<'a, Waker, $Step<'a>>| $Step(Stop::Asking(k)));
                loop {
                    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                        return output;
                    }
                    // A waker often owns its task, so keeping it would make a cycle.
                    drop(waker);
                    waker = shift!(self.0, |k: $Cont<'a, Waker, $Step<'a>>| $Step(Stop::Pending(k)));
                }
            }
        }

        /// A future that runs a `shifting!` closure. A poll goes straight to the innermost call, however deep that is.
        ///
        /// Dropping it drops the locals of its body.
        $(#[$doc])*
        #[must_use = "a future does nothing until it is polled"]
        pub struct $Task<'a, T> {
            rest: Option<$Cont<'a, Waker, $Step<'a>>>,
            /// The body leaves its result here. If the step carried it, the handle's type would have to name `T`.
            output: Arc<Mutex<Option<T>>>,
        }

        #[cps]
        impl<'a, T: 'a $(+ $Send)?> $Task<'a, T> {
            /// The body starts on the first poll.
            pub fn new<F>(body: F) -> Self
            where
                F: $Body<'a, ($Awaiter<'a>,), $Step<'a>, Output = T> + 'a $(+ $Send)?,
            {
                let output = Arc::new(Mutex::new(None));
                let place = Arc::clone(&output);
                let step = reset!(prompt!(move |tag| {
                    shift!(tag, |k: $Cont<'a, Waker, $Step<'a>>| $Step(Stop::Pending(k)));
                    let value = F::call_once(body, ($Awaiter(tag.unscoped()),)).cps();
                    *place.lock().expect(UNPOISONED) = Some(value);
                    $Step(Stop::Done)
                }));
                let Stop::Pending(k) = step.0 else { unreachable!("it stops before the body") };
                Self { rest: Some(k), output }
            }
        }

        impl<T> Future for $Task<'_, T> {
            type Output = T;

            fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
                let mut k = self.rest.take().expect("a task was polled after it returned or panicked");
                loop {
                    match k.resume(context.waker().clone()).0 {
                        Stop::Asking(rest) => k = rest,
                        Stop::Pending(rest) => {
                            self.rest = Some(rest);
                            return Poll::Pending;
                        }
                        Stop::Done => {
                            return Poll::Ready(self.output.lock().expect(UNPOISONED).take().expect("the body left it"));
                        }
                    }
                }
            }
        }

        crate::handle!($Awaiter);
        crate::opaque!($Step<'_>);
        crate::opaque!($Task<'_, T>);
    };
}

const UNPOISONED: &str = "nothing panics while it holds the output";

tasks!(Task, Awaiter, Step, OnceCont, ShiftingFnOnce,);
tasks! {
    ///
    /// This form can move between threads. Its body is a `shifting!(send, …)`, and the functions that use its
    /// handle have `#[cps(send)]`.
    SendTask, SendAwaiter, SendStep, SendOnceCont, SendShiftingFnOnce, Send
}
