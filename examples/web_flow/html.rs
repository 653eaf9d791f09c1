//! Draws pages. `html!` escapes whatever is spliced into it.

use crate::page::{Input, Order, Page, Question};
use maud::{DOCTYPE, Markup, html};

pub fn page(page: &Page) -> Markup {
    match page {
        Page::Question(Question { title, input }, _) => document(title, form(input)),
        Page::Receipt(order) => document("Receipt", html! { (summary(order)) p { a href="/" { "Order more" } } }),
    }
}

pub fn dead_end(title: &str, explanation: &str) -> Markup {
    document(title, html! { p { (explanation) } p { a href="/" { "Start again" } } })
}

fn form(input: &Input) -> Markup {
    let fields = match input {
        Input::Text { draft, problem } => html! {
            @if let Some(problem) = problem { p role="alert" { (problem) } }
            input name="answer" value=(draft) aria-labelledby="title" autofocus;
            button { "Next" }
        },
        Input::Confirm(order) => html! {
            (summary(order))
            button name="answer" value="yes" { "Order" }
            button name="answer" value="no" { "Change the tickets" }
        },
    };
    // Without an action it posts to the page's own address, which names the continuation.
    html! { form method="post" { (fields) } }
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
                meta name="viewport" content="width=device-width";
                title { (title) }
            }
            body { h1 id="title" { (title) } (body) }
        }
    }
}
