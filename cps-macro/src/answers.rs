//! The types in a continuation that callers have to agree on: its [`Answers`], and its [`Outer`] lifetime.

use crate::syntax::types::is_same;
use proc_macro2::Span;
use syn::{Lifetime, Type};

/// The *answer types* of some code, as far as they are known. In `shift!(|k: Cont<A, B>| -> C { … })` they are `B` and
/// `C`.
///
/// Where they name the continuation's lifetime, it is spelled [`outer_lifetime`].
#[derive(Clone, Default, PartialEq)]
pub struct Answers {
    /// `B`: what the rest of the computation gives, and so what `k` returns.
    pub rest: Option<Type>,
    /// `C`: what the `reset!` gives, and so what the handler returns.
    pub reset: Option<Type>,
}

impl Answers {
    /// `B` and `C` are both this type.
    pub fn uniform(answer: Option<Type>) -> Self {
        Self { rest: answer.clone(), reset: answer }
    }

    /// Whether neither type is known.
    pub fn is_empty(&self) -> bool {
        self.rest.is_none() && self.reset.is_none()
    }

    /// Whether `B` and `C` are written differently, if both are known.
    pub fn differ(&self) -> Option<bool> {
        Some(!is_same(self.rest.as_ref()?, self.reset.as_ref()?))
    }

    /// Takes from `other` the types that are not known yet. Returns whether there were any.
    pub fn fill(&mut self, other: Self) -> bool {
        let changed = self.rest.is_none() && other.rest.is_some() || self.reset.is_none() && other.reset.is_some();
        (self.rest, self.reset) = (self.rest.take().or(other.rest), self.reset.take().or(other.reset));
        changed
    }
}

/// How long a continuation may live: the `'a` of `Cont<'a, A, B>`. It bounds what is borrowed from outside the
/// `reset!`.
#[derive(Clone, Default, PartialEq)]
pub enum Outer {
    /// The caller chooses, through a new lifetime parameter.
    #[default]
    Any,
    Named(Lifetime),
}

impl Outer {
    pub fn is_static(&self) -> bool {
        matches!(self, Self::Named(lifetime) if lifetime.ident == "static")
    }
}

/// The name of the continuation's lifetime where the user has given it none.
pub fn outer_lifetime() -> Lifetime {
    Lifetime::new("'cps_outer", Span::mixed_site())
}
