//! The form, written as if the user were a function to call.

use crate::page::{Input, Order, Page, Question};
use cps_runtime::{SendCont, cps, reset, shift};

// These bound what a continuation holds.
const MOST_GUESTS: usize = 8;
const LONGEST_NAME: usize = 100;

pub use steps::start;

#[cps]
mod steps {
    use super::*;

    /// The first page, which holds all the others in its continuation.
    pub fn start() -> Page {
        reset!(Page::Receipt(order_tickets()))
    }

    fn order_tickets() -> Order {
        let buyer = ask("What is your name?", parse_name);
        loop {
            let count = ask("How many tickets?", parse_count);
            let mut guests = Vec::new();
            for number in 1..=count {
                guests.push(ask(&format!("Who is guest {number} of {count}?"), parse_name));
            }
            let order = Order { buyer: buyer.clone(), guests };
            if show("Is this right?".to_owned(), Input::Confirm(order.clone())) == "yes" {
                return order;
            }
        }
    }

    /// Asks until `parse` accepts the answer.
    fn ask<T>(title: &str, parse: fn(&str) -> Result<T, String>) -> T {
        let mut input = Input::Text { draft: String::new(), problem: None };
        loop {
            let answer = show(title.to_owned(), input);
            match parse(answer.trim()) {
                Ok(value) => return value,
                Err(problem) => input = Input::Text { draft: answer, problem: Some(problem) },
            }
        }
    }

    /// Ends this request with a page, and returns once for each answer that is ever sent to it.
    fn show(title: String, input: Input) -> String {
        shift!(|rest: SendCont<'static, String, Page>| Page::Question(Question { title, input }, rest))
    }
}

fn parse_name(text: &str) -> Result<String, String> {
    match text.chars().count() {
        1..=LONGEST_NAME => Ok(text.to_owned()),
        _ => Err(format!("Enter a name of 1 to {LONGEST_NAME} characters.")),
    }
}

fn parse_count(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(count @ 1..=MOST_GUESTS) => Ok(count),
        _ => Err(format!("Enter a number from 1 to {MOST_GUESTS}.")),
    }
}
