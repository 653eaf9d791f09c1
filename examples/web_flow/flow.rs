//! The form, written as if the user were a function to call.
//!
//! Stored pages are journals of `order_tickets`, so a change to its steps, or to `Answers`, is a change of format.

use crate::orders::{Order, Orders, Receipt};
use crate::question::Question;
use cps_runtime::{cps, shifting};
use cps_std::replay::{self, Journal, Json, SendMultiRecorder, SendMultiReplay};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// `order_tickets`, suspended at a question or ended. It holds a `SendCont`, and the journal that leads there.
pub type Form = SendMultiReplay<'static, Question, Ending>;

#[derive(Clone)]
pub enum Ending {
    Ordered(Receipt),
    /// The database failed or is full, for this reason.
    NotOrdered(String),
    /// The user wants to change the tickets. A loop would do, but then its journal could grow without end.
    Again(Answers),
}

/// What one round of the form passes to the next.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answers {
    /// Made before the first question, so all the branches of one visit have the same.
    key: Uuid,
    buyer: Option<String>,
    count: Option<usize>,
    /// These may be more than `count`, so that a name comes back if the count goes down and up again.
    guests: Vec<String>,
}

impl Answers {
    fn new() -> Self {
        Self { key: Uuid::new_v4(), buyer: None, count: None, guests: Vec::new() }
    }
}

/// Runs the form through the steps in `journal`, and on to the next question. If the journal is empty, its first step
/// records `earlier`, the answers from before the tickets were changed.
pub fn run(journal: &Journal, earlier: Option<Answers>, orders: &Orders) -> Result<Form, replay::Error> {
    let orders = orders.clone();
    let body = shifting!(multi, send, move |r: SendMultiRecorder<'static, Question>| {
        order_tickets(r, earlier, &orders).cps()
    });
    Form::rebuild(journal, body)
}

#[cps(multi, send)]
fn order_tickets(r: SendMultiRecorder<'_, Question>, earlier: Option<Answers>, orders: &Orders) -> Ending {
    let Json(answers) = r.once("answers so far", || Json(earlier.unwrap_or_else(Answers::new))).cps();
    let Answers { key, buyer, count, mut guests } = answers;
    let buyer = match buyer {
        Some(buyer) => buyer,
        None => r.ask(Question::Buyer).cps(),
    };
    let count: usize = r.ask(Question::Count { earlier: count }).cps();
    guests.resize(count.max(guests.len()), String::new());
    for number in 1..=count {
        let earlier = guests[number - 1].clone();
        guests[number - 1] = r.ask(Question::Guest { number, count, earlier }).cps();
    }
    let order = Order { buyer: buyer.clone(), guests: guests[..count].to_vec() };
    let is_confirmed: bool = r.ask(Question::Confirm(order.clone())).cps();
    if !is_confirmed {
        return Ending::Again(Answers { key, buyer: Some(buyer), count: Some(count), guests });
    }
    match r.once("receipt number", || orders.place(key, &order)).cps() {
        Ok(number) => Ending::Ordered(Receipt { number, order }),
        Err(reason) => Ending::NotOrdered(reason),
    }
}
