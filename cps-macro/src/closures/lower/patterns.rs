//! Cuts a pattern down to the variables that borrow, so that a branch can match its own copy of the value to find them.

use super::let_statement;
use crate::emit::{generated_call, runtime};
use crate::ids::VariableId;
use crate::syntax::marks::{Mark, keep_names, variables_bound};
use crate::syntax::template::template;
use crate::syntax::{bare, last_name, start_of};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Stmt};

/// `let pattern = value`, where the pattern matched the first time.
pub fn matched_again(pattern: Pat, value: Expr) -> Stmt {
    let (span, runtime) = (start_of(&value), runtime(start_of(&value)));
    if matches!(&pattern, Pat::Ident(it) if it.subpat.is_none()) {
        return let_statement(pattern, value);
    }
    // Unlike a `let` with an `else`, this gets no warning if the pattern cannot fail.
    let (names, values) = crate::emit::tuples(span, super::names_bound(&pattern));
    let_statement(names, template!(span, [value, pattern, values] => match _0 { _1 => _2, _ => #runtime::lost() }))
}

/// The patterns for each element of a tuple, if they all take it apart or ignore it.
pub fn columns<'a>(patterns: &[&'a Pat], count: usize) -> Option<Vec<Vec<&'a Pat>>> {
    let mut columns = vec![Vec::new(); count];
    for pattern in patterns {
        let Pat::Tuple(tuple) = pattern else { return None };
        if tuple.elems.len() != count || tuple.elems.iter().any(|it| matches!(it, Pat::Rest(_))) {
            return None;
        }
        columns.iter_mut().zip(&tuple.elems).for_each(|(column, part)| column.push(part));
    }
    Some(columns)
}

/// Takes out of an item's pattern the names for what `enumerate` or `zip` has put beside a `&mut`.
pub fn forget_plain_items(pattern: &mut Pat, items: &Expr) {
    let items = generated_call(items, "repeatable").unwrap_or(items);
    match (bare(items), pattern) {
        (_, pattern) if generated_call(items, "kept").is_some() => keep_names(pattern, &|_| false),
        (Expr::MethodCall(call), Pat::Tuple(pair)) if pair.elems.len() == 2 && call.method == "enumerate" => {
            keep_names(&mut pair.elems[0], &|_| false);
            forget_plain_items(&mut pair.elems[1], &call.receiver);
        }
        (Expr::MethodCall(call), Pat::Tuple(pair)) if pair.elems.len() == 2 && call.method == "zip" => {
            pair.elems
                .iter_mut()
                .zip([&*call.receiver].into_iter().chain(&call.args))
                .for_each(|(part, items)| forget_plain_items(part, items));
        }
        (Expr::MethodCall(call), pattern)
            if ["rev", "skip", "take", "step_by"].iter().any(|name| call.method == name) =>
        {
            forget_plain_items(pattern, &call.receiver);
        }
        _ => {}
    }
}

/// Whether matching again might choose another alternative, once the program has changed what the pattern bound.
pub fn is_ambiguous(pattern: &Pat) -> bool {
    struct Alternatives(bool);

    impl syn::visit::Visit<'_> for Alternatives {
        fn visit_pat_or(&mut self, or: &syn::PatOr) {
            let variant = |case: &Pat| match case {
                Pat::TupleStruct(syn::PatTupleStruct { path, .. }) | Pat::Struct(syn::PatStruct { path, .. }) => {
                    Some(last_name(path))
                }
                _ => None,
            };
            let variants: std::collections::BTreeSet<_> = or.cases.iter().filter_map(variant).collect();
            self.0 |= variants.len() < or.cases.len() && !variables_bound(&or.cases[0]).is_empty();
            syn::visit::visit_pat_or(self, or);
        }
    }

    let mut alternatives = Alternatives(false);
    syn::visit::Visit::visit_pat(&mut alternatives, pattern);
    alternatives.0
}

/// Leaves only the names that borrow from the value. The others are copies, which may be out of date by the next fork.
///
/// A `mut` name may be made to point elsewhere, by `take` or `swap` as well as by `=`, so it stays only if `is_steady`.
pub fn keep_found_names(pattern: &mut Pat, is_only_ref: bool, is_steady: &dyn Fn(VariableId) -> bool) {
    struct Copies(Vec<VariableId>, bool);

    impl syn::visit::Visit<'_> for Copies {
        fn visit_pat_reference(&mut self, pattern: &syn::PatReference) {
            let was_inside = std::mem::replace(&mut self.1, true);
            self.visit_pat(&pattern.pat);
            self.1 = was_inside;
        }

        fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
            if (binding.by_ref.is_none() || binding.mutability.is_none()) && self.1 {
                self.0.extend(Mark::Variable.get(&binding.attrs));
            }
            syn::visit::visit_pat_ident(self, binding);
        }
    }

    let mut copies = Copies(Vec::new(), is_only_ref);
    syn::visit::Visit::visit_pat(&mut copies, pattern);
    keep_names(pattern, &|binding| {
        let is_fixed = binding.by_ref.is_some() || binding.mutability.is_none();
        Mark::Variable.get(&binding.attrs).is_some_and(|id| !copies.0.contains(&id) && (is_fixed || is_steady(id)))
    });
    Untested.visit_pat_mut(pattern);
}

/// Takes out the tests that lead to no variable. The program may have changed what they look at.
struct Untested;

impl VisitMut for Untested {
    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        self.visit_pat_mut(&mut field.pat);
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        let is_test = |pattern: &Pat| !matches!(pattern, Pat::Rest(_)) && variables_bound(pattern).is_empty();
        match pattern {
            test if is_test(test) => *test = syn::parse_quote!(_),
            Pat::Ident(binding) if binding.subpat.as_ref().is_some_and(|(_, it)| is_test(it)) => binding.subpat = None,
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }
}

/// Whether a pattern binds in two fields, and tests a variant or a length on the way to one of them. Once that variable
/// is no longer used, the program can change its field, and the pattern would not match again for the other.
pub fn has_independent_test(pattern: &Pat) -> bool {
    let fields: Vec<&Pat> = match pattern {
        Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) => {
            elems.iter().collect()
        }
        Pat::Struct(it) => it.fields.iter().map(|field| &*field.pat).collect(),
        Pat::Reference(syn::PatReference { pat, .. }) | Pat::Paren(syn::PatParen { pat, .. }) => {
            return has_independent_test(pat);
        }
        _ => return false,
    };
    let binding: Vec<_> = fields.into_iter().filter(|it| !variables_bound(it).is_empty()).collect();
    match binding[..] {
        [only] => has_independent_test(only),
        _ => binding.iter().any(|it| !matches!(it, Pat::Ident(name) if name.subpat.is_none())),
    }
}

/// The variable in `Entry::Occupied(mut entry)`.
pub fn occupied_entry(pattern: &Pat) -> Option<VariableId> {
    let Pat::TupleStruct(entry) = pattern else { return None };
    variables_bound(pattern).pop().filter(|_| last_name(&entry.path) == "Occupied")
}
