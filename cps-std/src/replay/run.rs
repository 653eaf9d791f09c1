//! Runs a body, first on the values in a journal and then on new ones.
//!
//! The body stops at every step, and the journal stays out here. So a branch has nothing to share with another, and a
//! panic loses no step.

use super::journal::Point;
use super::value::{Check, check};
use super::{Error, Fault, Journal, Reader, Value, ValueError};
use cps_runtime::{OnceCont, SendCont, SendMultiShiftingFnOnce, SendOnceCont, SendShiftingFnOnce, ShiftingFnOnce};
use cps_runtime::{Tag, cps, prompt, reset, shift};
use slab::Slab;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

/// Why the body has stopped. `K` is the rest of it, which is resumed with the text of a value.
enum Stop<Q, K> {
    Asking(Q, Check, K),
    /// It is about to run an effect. Resumed with `None`, it does so.
    BeforeEffect(String, Check, K),
    AfterEffect(String, Result<String, ValueError>, Check, K),
    /// Its result has this key among the `results`.
    Returned(usize),
}

#[derive(Clone)]
enum State<Q, T, K> {
    Asking(Q, Check, K),
    Returned(T),
    /// The body is running, or was ended by an error or a panic.
    Stopped,
}

/// Adds a new step to the journal, if the code will be able to read its value, and gives the text of that.
fn record(
    journal: &mut Journal,
    point: Point,
    text: Result<String, ValueError>,
    check: Check,
) -> Result<String, Error> {
    let checked = text.and_then(|text| check(&text).map(|()| text));
    let text = checked.map_err(|reason| point.bad_value(journal.len() + 1, reason))?;
    journal.push(point, text.clone());
    Ok(text)
}

fn read<V: Value>(text: Option<String>) -> V {
    V::from_text(&text.expect("the step has a value")).expect("`from_text` has accepted this text once")
}

const UNPOISONED: &str = "nothing panics while it holds the results";

/// Defines the types for one kind of continuation.
macro_rules! replays {
    (
        $(#[$attribute:meta])*
        $Replay:ident, $Recorder:ident, $Step:ident, $Cont:ident::$resume:ident, $Body:ident,
        [$($mode:ident)*], [$($Bound:ident)*]
    ) => {
        /// Why a recorded body has stopped. Only signatures name it.
        pub struct $Step<'a, Q>(Stop<Q, $Cont<'a, Option<String>, Self>>);

        /// Lets a body ask questions of type `Q`, and run effects, so that both are recorded.
        ///
        /// Its methods panic if they are called from outside the body that was given this handle.
        pub struct $Recorder<'a, Q = String>(Tag<'a, $Step<'a, Q>>);

        #[cps($($mode),*)]
        impl<'a, Q: 'a $(+ $Bound)*> $Recorder<'a, Q> {
            /// Returns the recorded answer. If there is none yet, it suspends the body until the caller gives one.
            ///
            /// What `question` displays is the name of the step.
            pub fn ask<V: Value>(&self, question: impl Into<Q> $(+ $Bound)*) -> V {
                read(self.asking(question.into(), check::<V>).cps())
            }

            /// Returns the recorded value. If there is none yet, it runs `effect` and records what that returns.
            pub fn once<V: Value>(&self, name: &str, effect: impl FnOnce() -> V $(+ $Bound)*) -> V {
                let recorded = self.before_effect(name.to_owned(), check::<V>).cps();
                if recorded.is_some() {
                    return read(recorded);
                }
                let text = effect().to_text();
                read(self.after_effect(name.to_owned(), text, check::<V>).cps())
            }
        }

        // These have a `#[cps]` of their own. Seen together with `ask`, the macro would find that its argument reaches a
        // handler, and so would not let that argument borrow from the body's locals.
        #[cps]
        impl<'a, Q> $Recorder<'a, Q> {
            fn asking(&self, question: Q, check: Check) -> Option<String> {
                shift!(self.0, |k: $Cont<'a, Option<String>, $Step<'a, Q>>| $Step(Stop::Asking(question, check, k)))
            }

            fn before_effect(&self, name: String, check: Check) -> Option<String> {
                shift!(self.0, |k: $Cont<'a, Option<String>, $Step<'a, Q>>| $Step(Stop::BeforeEffect(name, check, k)))
            }

            fn after_effect(&self, name: String, text: Result<String, ValueError>, check: Check) -> Option<String> {
                shift!(self.0, |k: $Cont<'a, Option<String>, $Step<'a, Q>>| {
                    $Step(Stop::AfterEffect(name, text, check, k))
                })
            }
        }

        /// A computation that asks `Q`s and returns a `T`, with the journal from which it can be rebuilt.
        $(#[$attribute])*
        pub struct $Replay<'a, Q, T> {
            journal: Journal,
            state: State<Q, T, $Cont<'a, Option<String>, $Step<'a, Q>>>,
            /// The body leaves its result here, as may each of its branches. If the step carried the result, the
            /// handle's type would have to name `T`.
            results: Arc<Mutex<Slab<T>>>,
        }

        #[cps]
        impl<'a, Q: Display + 'a, T: 'a $(+ $Bound)*> $Replay<'a, Q, T> {
            fn enter<F>(body: F, results: Arc<Mutex<Slab<T>>>) -> $Step<'a, Q>
            where
                F: $Body<'a, ($Recorder<'a, Q>,), $Step<'a, Q>, Output = T> + 'a $(+ $Bound)*,
            {
                reset!(prompt!(move |tag| {
                    let result = F::call_once(body, ($Recorder(tag.unscoped()),)).cps();
                    let key = results.lock().expect(UNPOISONED).insert(result);
                    $Step(Stop::Returned(key))
                }))
            }
        }

        impl<'a, Q: Display + 'a, T: 'a $(+ $Bound)*> $Replay<'a, Q, T> {
            /// Runs the body up to its first question, with a new journal.
            ///
            /// # Errors
            /// If the value of an effect cannot be recorded.
            pub fn start(
                body: impl $Body<'a, ($Recorder<'a, Q>,), $Step<'a, Q>, Output = T> + 'a $(+ $Bound)*,
            ) -> Result<Self, Error> {
                Self::rebuild(&Journal::new(), body)
            }

            /// Runs the body again from its start, on the recorded values, up to the first question without an answer.
            ///
            /// # Errors
            /// If the body does not take the recorded steps, in order, and stop where the journal did.
            pub fn rebuild(
                journal: &Journal,
                body: impl $Body<'a, ($Recorder<'a, Q>,), $Step<'a, Q>, Output = T> + 'a $(+ $Bound)*,
            ) -> Result<Self, Error> {
                Self::rebuild_saving(journal, body, |_| Ok(()))
            }

            /// As [`rebuild`](Self::rebuild), with a `save` as for [`answer_saving`](Self::answer_saving).
            pub fn rebuild_saving<E: From<Error>>(
                journal: &Journal,
                body: impl $Body<'a, ($Recorder<'a, Q>,), $Step<'a, Q>, Output = T> + 'a $(+ $Bound)*,
                save: impl FnMut(&Journal) -> Result<(), E>,
            ) -> Result<Self, E> {
                let mut run = Self { journal: journal.clone(), state: State::Stopped, results: Arc::default() };
                run.advance(Self::enter(body, Arc::clone(&run.results)), journal.reader(), save)?;
                Ok(run)
            }

            /// Records the answer, and runs the body on to its next question or its end. Nothing is replayed.
            ///
            /// # Errors
            /// If there is no question, or it needs another type: then nothing has changed. Also if the value of a
            /// later effect cannot be recorded, which ends the body.
            pub fn answer(&mut self, answer: &(impl Value + ?Sized)) -> Result<(), Error> {
                self.answer_saving(answer, |_| Ok(()))
            }

            /// As [`answer`](Self::answer), but calls `save` after each change to the journal, before the body goes on.
            ///
            /// # Errors
            /// Also those of `save`, which end the body. The journal keeps the step that was not saved.
            pub fn answer_saving<E: From<Error>>(
                &mut self,
                answer: &(impl Value + ?Sized),
                mut save: impl FnMut(&Journal) -> Result<(), E>,
            ) -> Result<(), E> {
                let (State::Asking(_, check, _), Some(point)) = (&self.state, self.journal.stop.clone()) else {
                    return Err(Error { step: self.journal.len() + 1, fault: Fault::NotAsking }.into());
                };
                let text = record(&mut self.journal, point, answer.to_text(), *check)?;
                let State::Asking(_, _, k) = std::mem::replace(&mut self.state, State::Stopped) else {
                    unreachable!("it was asking a moment ago")
                };
                save(&self.journal)?;
                self.advance(k.$resume(Some(text)), Journal::new().reader(), save)
            }

            /// Resumes the body until it returns, or asks a question that `past` does not answer.
            fn advance<E: From<Error>>(
                &mut self,
                mut step: $Step<'a, Q>,
                mut past: Reader,
                mut save: impl FnMut(&Journal) -> Result<(), E>,
            ) -> Result<(), E> {
                let (stop, state) = loop {
                    step = match step.0 {
                        Stop::Asking(question, check, k) => {
                            let point = Point::Question(question.to_string());
                            match past.value(&point, check)? {
                                None => break (point, State::Asking(question, check, k)),
                                recorded => k.$resume(recorded),
                            }
                        }
                        Stop::BeforeEffect(name, check, k) => k.$resume(past.value(&Point::Effect(name), check)?),
                        Stop::AfterEffect(name, text, check, k) => {
                            let text = record(&mut self.journal, Point::Effect(name), text, check)?;
                            save(&self.journal)?;
                            k.$resume(Some(text))
                        }
                        Stop::Returned(key) => {
                            let result = self.results.lock().expect(UNPOISONED).remove(key);
                            past.finish()?;
                            break (Point::Return, State::Returned(result));
                        }
                    };
                };
                if self.journal.stop.replace(stop).is_none() {
                    save(&self.journal)?;
                }
                self.state = state;
                Ok(())
            }
        }

        impl<Q, T> $Replay<'_, Q, T> {
            /// The question that the body is waiting at.
            pub fn question(&self) -> Option<&Q> {
                if let State::Asking(question, ..) = &self.state { Some(question) } else { None }
            }

            /// What the body has returned.
            pub fn result(&self) -> Option<&T> {
                if let State::Returned(result) = &self.state { Some(result) } else { None }
            }

            /// As [`result`](Self::result), by value.
            pub fn into_result(self) -> Option<T> {
                if let State::Returned(result) = self.state { Some(result) } else { None }
            }

            /// All the steps so far, also after an error or a panic.
            pub fn journal(&self) -> &Journal {
                &self.journal
            }
        }

        crate::handle!($Recorder<Q>);
        crate::opaque!($Step<'_, Q>);
        crate::opaque!($Replay<'_, Q, T>);
    };
}

replays! {
    ///
    /// The locals of its body need be neither `Clone` nor `Send`. To branch, rebuild it from its journal.
    Replay, Recorder, Step, OnceCont::resume, ShiftingFnOnce, [], []
}
replays! {
    ///
    /// This form can move between threads. Its body is a `shifting!(send, …)`, and the functions that use its handle
    /// have `#[cps(send)]`.
    SendReplay, SendRecorder, SendStep, SendOnceCont::resume, SendShiftingFnOnce, [send], [Send]
}
replays! {
    ///
    /// This form holds a `SendCont`, so threads can share it, and a clone is a branch that replays nothing. Its body is
    /// a `shifting!(multi, send, …)`, and the functions that use its handle have `#[cps(multi, send)]`.
    #[derive(Clone)]
    SendMultiReplay, SendMultiRecorder, SendMultiStep, SendCont::resume_last, SendMultiShiftingFnOnce,
    [multi send], [Clone Send Sync]
}
