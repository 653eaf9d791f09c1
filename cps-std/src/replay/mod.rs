//! Saves a computation, so that it can go on later or in another process.
//!
//! A continuation cannot be stored, but the values that it was resumed with can: they are its [`Journal`]. To *rebuild*
//! the computation is to run its body again from the start, on those values. So the body must do the same whenever it
//! is given the same values, and all else, such as the time or a payment, goes through [`Recorder::once`].
//!
//! ```
//! use cps_runtime::shifting;
//! use cps_std::replay::{Journal, Recorder, Replay};
//! use std::time::SystemTime;
//!
//! let body = shifting!(|r: Recorder<'_>| {
//!     let started = r.once("start time", SystemTime::now).cps();
//!     let name: String = r.ask("name").cps();
//!     let age: u8 = r.ask(format!("age of {name}")).cps();
//!     (started, name, age)
//! });
//! let mut form = Replay::start(body)?;
//! form.answer("Ada")?;
//! let saved = form.journal().to_string();
//!
//! let mut form = Replay::rebuild(&saved.parse::<Journal>()?, body)?;
//! assert_eq!(form.question().unwrap(), "age of Ada");
//! form.answer(&36)?;
//! assert_eq!(form.result().unwrap().2, 36);
//! # Ok::<(), cps_std::replay::Error>(())
//! ```

mod error;
mod journal;
#[cfg(feature = "serde")]
mod json;
mod run;
mod text;
mod value;
#[cfg(feature = "serde")]
mod with_serde;

pub use error::{Error, Fault};
pub use journal::Journal;
pub(crate) use journal::{Point, Reader};
#[cfg(feature = "serde")]
pub use json::Json;
pub use run::{Recorder, Replay, Step};
pub use run::{SendMultiRecorder, SendMultiReplay, SendMultiStep, SendRecorder, SendReplay, SendStep};
pub use value::{Value, ValueError};
