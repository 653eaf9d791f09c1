//! Draws pages. `html!` escapes whatever is spliced into it.

use crate::orders::{Order, Receipt};
use crate::page::{Content, Page};
use crate::question::{MOST_GUESTS, Question};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn page(page: &Page) -> Markup {
    match page.content() {
        Content::Question(question) => {
            // Without an action it posts to the page's own address, which names the continuation.
            document(&title(question), html! { form method="post" { (fields(question, page.refused.as_deref())) } })
        }
        Content::Receipt(Receipt { number, order }) => document(
            "Receipt",
            html! { p { "Receipt number " (number) } (summary(order)) p { a href="/" { "Order more" } } },
        ),
    }
}

pub fn dead_end(title: &str, explanation: &str) -> Markup {
    document(title, html! { p { (explanation) } p { a href="/" { "Start again" } } })
}

fn title(question: &Question) -> String {
    match question {
        Question::Buyer => "What is your name?".to_owned(),
        Question::Count { .. } => format!("How many tickets? (1 to {MOST_GUESTS})"),
        Question::Guest { number, count, .. } => format!("Who is guest {number} of {count}?"),
        Question::Confirm(_) => "Is this right?".to_owned(),
    }
}

fn fields(question: &Question, refused: Option<&str>) -> Markup {
    let (earlier, keyboard) = match question {
        Question::Buyer => (String::new(), "text"),
        Question::Count { earlier } => (earlier.map(|count| count.to_string()).unwrap_or_default(), "numeric"),
        Question::Guest { earlier, .. } => (earlier.clone(), "text"),
        Question::Confirm(order) => {
            return html! {
                (summary(order))
                button name="answer" value="yes" { "Order" }
                button name="answer" value="no" { "Change the tickets" }
            };
        }
    };
    let problem = refused.and_then(|text| question.read(text).err());
    html! {
        @if let Some(problem) = &problem { p role="alert" { (problem) } }
        // What the box holds is selected, so that typing replaces it.
        input name="answer" value=(refused.unwrap_or(&earlier)) inputmode=(keyboard) aria-labelledby="title"
            aria-invalid=(problem.is_some()) autofocus onfocus="this.select()";
        button { "Next" }
    }
}

fn summary(order: &Order) -> Markup {
    html! {
        p { "Tickets ordered by " (order.buyer) ":" }
        ol { @for guest in &order.guests { li { (guest) } } }
    }
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 id="title" { (title) } (body) }
        }
    }
}
