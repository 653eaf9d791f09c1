//! Tells apart names that are spelled alike: the `n` in a `macro_rules!` is not the `n` of its caller.
//!
//! Stable Rust does not let a macro compare hygiene. But a span's `Debug` shows the number of its syntax context, and
//! names in one context are the same. Names in two contexts may be the same too, since every procedural macro makes a
//! context for `Span::call_site()`. That is guessed, and `checks::spelled_alike` has `rustc` confirm each guess.

use super::name_of;
use proc_macro2::Span;
use std::cell::RefCell;
use std::collections::BTreeMap;
use syn::Ident;

/// Two names, and whether they were taken to be the same.
pub type Guess = (Ident, Ident, bool);

// By the contexts of the two names.
thread_local!(static GUESSES: RefCell<BTreeMap<(String, String, bool), Guess>> = const { RefCell::new(BTreeMap::new()) });

/// Starts a new use of a macro. The guesses are kept for the thread, as [`same_name`] is called from everywhere.
pub fn forget_guesses() {
    GUESSES.take();
}

/// Whether a variable that is declared with one of these names is found by the other. For labels, give their `ident`s.
pub fn same_name(a: &Ident, b: &Ident) -> bool {
    if name_of(a) != name_of(b) {
        return false;
    }
    let (first, second, own) = (context(a.span()), context(b.span()), context(Span::mixed_site()));
    if first == second {
        return true;
    }
    if first == own || second == own {
        return false;
    }
    // Another compiler's spans, such as rust-analyzer's, may show no context.
    let is_same = !first.starts_with('#') || !is_written(a) || !is_written(b);
    let key = if first < second { (first, second, is_same) } else { (second, first, is_same) };
    GUESSES.with_borrow_mut(|guesses| _ = guesses.entry(key).or_insert_with(|| (a.clone(), b.clone(), is_same)));
    is_same
}

/// Whether this use of the macro made the token, rather than being given it. If spans do not show that, it did.
pub fn is_generated(span: Span) -> bool {
    let context = context(span);
    !context.starts_with('#')
        || [Span::mixed_site(), Span::call_site()].into_iter().any(|own| self::context(own) == context)
}

/// The `#3` of `#3 bytes(10..12)`, or else all that `Debug` shows.
fn context(span: Span) -> String {
    let mut shown = format!("{span:?}");
    if shown.starts_with('#') {
        shown.truncate(shown.find(' ').unwrap_or(shown.len()));
    }
    shown
}

/// Whether the name stands in the source, alone or in a format string. If not, a procedural macro made it up.
fn is_written(name: &Ident) -> bool {
    name.span().source_text().is_none_or(|text| {
        text.trim_start_matches('\'').trim_start_matches("r#") == name_of(name) || text.ends_with(['"', '#'])
    })
}

/// The guesses that have been made so far in this use of the macro.
pub fn guesses() -> Vec<Guess> {
    GUESSES.with_borrow(|guesses| guesses.values().cloned().collect())
}
