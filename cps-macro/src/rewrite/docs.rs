//! What `rustdoc` says of a shifting function.

use crate::answers::{Outer, outer_lifetime};
use crate::emit::runtime;
use crate::infer::Effect;
use crate::syntax::types::RenameLifetime;
use proc_macro2::Span;
use quote::ToTokens;
use syn::visit_mut::VisitMut;

/// The paragraph of documentation that says what was inferred.
pub fn inferred(effect: &Effect) -> String {
    let lifetime = match &effect.outer {
        Outer::Named(lifetime) => lifetime.clone(),
        Outer::Any => syn::parse_quote!('_),
    };
    let [rest, reset] = [&effect.answers.rest, &effect.answers.reset].map(|answer| {
        let mut answer = answer.clone()?;
        RenameLifetime { from: &outer_lifetime(), to: &lifetime }.visit_type_mut(&mut answer);
        Some(readable(&answer))
    });
    let answers = match (rest, reset) {
        (Some(rest), Some(reset)) if rest != reset => format!("changes the answer type from `{rest}` to `{reset}`"),
        (Some(answer), _) => format!("has the answer type `{answer}`"),
        _ => "takes any answer type".to_owned(),
    };
    let kind = effect.mode.continuation_name();
    let captures = if effect.mode.keeps {
        format!("may capture a `{kind}<{lifetime}, …>`")
    } else {
        "captures nothing".to_owned()
    };
    format!("**Shifts**, so call it under a `reset!`. It {answers}, and {captures}.")
}

/// A type as people write it.
pub fn readable(syntax: &impl ToTokens) -> String {
    let runtime = format!("{} ::", runtime(Span::call_site()));
    let spaced = syntax.to_token_stream().to_string().replace(&runtime, "").replace(":: core :: option ::", "");
    let tight =
        [(" ::", "::"), (":: ", "::"), (" <", "<"), ("< ", "<"), (" >", ">"), (" ,", ","), ("& ", "&"), (" ;", ";")];
    let text = tight.iter().fold(spaced.trim().to_owned(), |text, (loose, tight)| text.replace(loose, tight));
    if text.starts_with("fn ") { text.replacen(" (", "(", 1).replace(" :", ":") } else { text }
}
