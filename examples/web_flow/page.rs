//! What the flow hands to the server each time it stops.

use cps_runtime::SendCont;

pub enum Page {
    /// The continuation takes an answer to the next page.
    Question(Question, SendCont<'static, String, Page>),
    Receipt(Order),
}

pub struct Question {
    pub title: String,
    pub input: Input,
}

#[derive(Clone)]
pub enum Input {
    /// A text box. After a refused answer it holds that answer, beside the reason.
    Text { draft: String, problem: Option<String> },
    /// Buttons that answer `yes` or `no`.
    Confirm(Order),
}

#[derive(Clone)]
pub struct Order {
    pub buyer: String,
    pub guests: Vec<String>,
}
