//! Post, redirect, get: only a POST resumes a continuation, so reloading and going back repeat nothing.

use crate::page::Page;
use crate::store::Store;
use crate::{flow, html};
use axum::extract::rejection::{FormRejection, PathRejection};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Form, Router};
use maud::Markup;
use serde::Deserialize;
use std::sync::Arc;
use uuid::Uuid;

/// In bytes. The longest name fits even if each character takes twelve to encode.
const LARGEST_BODY: usize = 4096;

type Id = Result<Path<Uuid>, PathRejection>;
type Refusal = (StatusCode, Markup);

#[derive(Deserialize)]
struct Submission {
    answer: String,
}

pub fn router(store: Store) -> Router {
    Router::new()
        .route("/", get(start))
        .route("/page/{id}", get(view).post(submit))
        .fallback(async || missing())
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(store)
}

async fn start(State(store): State<Store>) -> Redirect {
    redirect(&store, flow::start())
}

async fn view(State(store): State<Store>, id: Id) -> Result<Markup, Refusal> {
    find(&store, id).map(|page| html::page(&page))
}

async fn submit(
    State(store): State<Store>,
    id: Id,
    form: Result<Form<Submission>, FormRejection>,
) -> Result<Redirect, Refusal> {
    let Form(Submission { answer }) = form.map_err(unreadable)?;
    match &*find(&store, id)? {
        // The page stays in the store: to answer it again is to branch.
        Page::Question(_, rest) => Ok(redirect(&store, rest.resume(answer))),
        Page::Receipt(_) => Err((StatusCode::CONFLICT, html::dead_end("Order complete", "A receipt takes no answer."))),
    }
}

fn find(store: &Store, id: Id) -> Result<Arc<Page>, Refusal> {
    id.ok().and_then(|Path(id)| store.get(id)).ok_or_else(missing)
}

fn redirect(store: &Store, page: Page) -> Redirect {
    Redirect::to(&format!("/page/{}", store.insert(page).simple()))
}

/// Not 410, since the store cannot tell a page that it dropped from one that it never had.
fn missing() -> Refusal {
    (StatusCode::NOT_FOUND, html::dead_end("Page not found", "This page has expired, or its address is wrong."))
}

fn unreadable(rejection: FormRejection) -> Refusal {
    let explanation = match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => "That answer is too long. Go back and shorten it.",
        _ => "That request did not come from the form.",
    };
    (rejection.status(), html::dead_end("Answer not read", explanation))
}
