//! Post, redirect, get: only a POST resumes a continuation, so reloading and going back repeat nothing.

use crate::failure::{Failure, report};
use crate::html;
use crate::store::Store;
use axum::extract::rejection::{FormRejection, PathRejection};
use axum::extract::{ConnectInfo, DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Form, Router};
use maud::Markup;
use serde::Deserialize;
use std::net::SocketAddr;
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

pub fn router(store: Arc<Store>) -> Router {
    Router::new()
        .route("/", get(start))
        .route("/page/{id}", get(view).post(submit))
        .fallback(async || refusal(Failure::Missing))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(store)
}

async fn start(
    State(store): State<Arc<Store>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
) -> Result<Redirect, Refusal> {
    blocking(move || store.start(client.ip())).await.map(redirect)
}

async fn view(State(store): State<Arc<Store>>, id: Id) -> Result<Markup, Refusal> {
    let Path(id) = id.map_err(|_| refusal(Failure::Missing))?;
    blocking(move || store.get(id)).await.map(|page| html::page(&page))
}

async fn submit(
    State(store): State<Arc<Store>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    id: Id,
    form: Result<Form<Submission>, FormRejection>,
) -> Result<Redirect, Refusal> {
    let Form(Submission { answer }) = form.map_err(unreadable)?;
    let Path(id) = id.map_err(|_| refusal(Failure::Missing))?;
    blocking(move || store.answer(id, &answer, client.ip())).await.map(redirect)
}

/// The store waits for locks and for the disk, so it runs on threads that serve no connections.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Failure> + Send + 'static) -> Result<T, Refusal> {
    let task = tokio::task::spawn_blocking(|| work().map_err(refusal));
    task.await.expect("the store does not panic")
}

fn redirect(id: Uuid) -> Redirect {
    Redirect::to(&format!("/page/{}", id.simple()))
}

fn refusal(failure: Failure) -> Refusal {
    let (status, title, explanation) = match failure {
        Failure::Missing => {
            (StatusCode::NOT_FOUND, "Page not found", "This page has expired, or its address is wrong.")
        }
        Failure::AlreadyOrdered => (StatusCode::CONFLICT, "Order complete", "A receipt takes no answer."),
        Failure::Database(reason) => {
            report("the database failed", reason);
            let explanation =
                "We cannot use our records just now. Reload this page in a moment: that never orders twice.";
            (StatusCode::SERVICE_UNAVAILABLE, "Please try again", explanation)
        }
        Failure::Journal(error) => {
            report("cannot rebuild a page", error);
            (StatusCode::INTERNAL_SERVER_ERROR, "Page lost", "This page was saved, but we can no longer open it.")
        }
    };
    (status, html::dead_end(title, explanation))
}

fn unreadable(rejection: FormRejection) -> Refusal {
    let explanation = match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => "That answer is too long. Go back and shorten it.",
        _ => "That request did not come from the form.",
    };
    (rejection.status(), html::dead_end("Answer not read", explanation))
}
