//! What the user sees each time the form stops, and how an answer leads from one page to the next.

use crate::failure::Failure;
use crate::flow::{self, Answers, Ending, Form};
use crate::orders::{Orders, Receipt};
use crate::question::{Answer, Question};
use cps_std::replay::Journal;

pub struct Page {
    form: Form,
    /// An answer that the question has refused. It stays out of the journal, which could otherwise grow without end.
    pub refused: Option<String>,
}

pub enum Content<'a> {
    Question(&'a Question),
    Receipt(&'a Receipt),
}

impl Page {
    pub fn first(orders: &Orders) -> Result<Self, Failure> {
        Self::new_round(None, orders)
    }

    /// Makes a stored page live again, by replay.
    pub fn rebuild(journal: &str, refused: Option<String>, orders: &Orders) -> Result<Self, Failure> {
        Self::showing(flow::run(&journal.parse()?, None, orders)?, refused, orders)
    }

    /// Resumes a clone of the continuation, so this page can be answered again.
    pub fn next(&self, text: &str, orders: &Orders) -> Result<Self, Failure> {
        let question = self.form.question().ok_or(Failure::AlreadyOrdered)?;
        let mut form = self.form.clone();
        match question.read(text) {
            Ok(Answer::Name(name)) => form.answer(name)?,
            Ok(Answer::Count(count)) => form.answer(&count)?,
            Ok(Answer::Confirmed(is_confirmed)) => form.answer(&is_confirmed)?,
            Err(_) => return Ok(Self { form, refused: Some(text.to_owned()) }),
        }
        Self::showing(form, None, orders)
    }

    fn new_round(earlier: Option<Answers>, orders: &Orders) -> Result<Self, Failure> {
        Self::showing(flow::run(&Journal::new(), earlier, orders)?, None, orders)
    }

    fn showing(form: Form, refused: Option<String>, orders: &Orders) -> Result<Self, Failure> {
        match form.result() {
            None | Some(Ending::Ordered(_)) => Ok(Self { form, refused }),
            Some(Ending::Again(answers)) => Self::new_round(Some(answers.clone()), orders),
            Some(Ending::NotOrdered(reason)) => Err(Failure::Database(reason.clone())),
        }
    }

    pub fn content(&self) -> Content<'_> {
        match (self.form.question(), self.form.result()) {
            (Some(question), _) => Content::Question(question),
            (_, Some(Ending::Ordered(receipt))) => Content::Receipt(receipt),
            _ => unreachable!("`showing` makes no page of another ending"),
        }
    }

    pub fn journal(&self) -> &Journal {
        self.form.journal()
    }
}
