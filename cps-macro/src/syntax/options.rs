//! Parses the arguments of `#[cps('a, B, C, multi, send)]`, and the words `in_place`, `effect`, `shared` and
//! `callbacks`. Each is optional.

use crate::mode::Mode;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, Lifetime, Token, Type};

#[derive(Clone, Default)]
pub struct Options {
    /// How long continuations may live.
    pub lifetime: Option<Lifetime>,
    /// The answer types, `B` and `C`.
    pub answers: Option<(Type, Type)>,
    /// Any argument but `callbacks` makes this at least `ONCE`; `multi` and `send` add to it.
    pub mode: Mode,
    /// The word `in_place`: nothing is captured, so `mode` is `ESCAPE` and callees may need no more.
    pub is_in_place: bool,
    /// The word `effect`: the item is an effect's trait, or an `impl` of one.
    pub effect: Option<Ident>,
    /// The word `shared`: the runtime's `Shared` is to implement that trait too.
    pub shared: Option<Ident>,
    /// The word `callbacks`: code out of sight may give the function a closure that shifts.
    pub callbacks: Option<Ident>,
}

impl Options {
    pub fn read(tokens: proc_macro2::TokenStream) -> syn::Result<Self> {
        super::fragments::parse(Self::parse, tokens, |visitor, options| {
            options
                .answers
                .iter_mut()
                .flat_map(|(rest, reset)| [rest, reset])
                .for_each(|ty| visitor.visit_type_mut(ty));
        })
    }

    /// What holds for the items inside the annotated one.
    pub fn inherited(&self) -> Self {
        Self { effect: None, shared: None, ..self.clone() }
    }

    pub fn has_more_than_multi(&self) -> bool {
        self.lifetime.is_some() || self.answers.is_some() || self.mode.sends || self.effect.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.mode == Mode::ESCAPE && !self.is_in_place && self.callbacks.is_none()
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let (mut types, mut in_place) = (Vec::new(), None);
        while !input.is_empty() {
            let word = input.fork().parse::<Ident>().ok().filter(|_| !input.peek2(Token![::]));
            let has_flags = options.mode.clones || options.mode.sends;
            let is = |name| word.as_ref().is_some_and(|word| word == name);
            if is("effect") {
                options.effect = Some(input.parse()?);
            } else if is("callbacks") {
                options.callbacks = Some(input.parse()?);
            } else if is("in_place") {
                in_place = Some(input.parse::<Ident>()?);
            } else if is("shared") {
                options.shared = Some(input.parse()?);
            } else if input.peek(Lifetime) && options.lifetime.is_none() && types.is_empty() && !has_flags {
                options.lifetime = Some(input.parse()?);
            } else if is("multi") || is("send") {
                input.parse::<Ident>()?;
                options.mode = options.mode.join(if is("multi") { Mode::MULTI } else { Mode::SEND });
            } else if types.len() < 2 && !input.peek(Lifetime) && !has_flags {
                types.push(input.parse::<Type>()?);
            } else {
                return Err(input.error("expected `#[cps('a, B, C, multi, send)]`: any of these, in this order"));
            }
            if !is("callbacks") {
                options.mode = options.mode.join(Mode::ONCE);
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        if let Some(word) = in_place {
            if options.mode != Mode::ONCE || options.callbacks.is_some() {
                let problem =
                    "`in_place` code captures no continuation, so it goes with no `multi`, `send` or `callbacks`";
                return Err(super::refusal(word.span(), problem, "remove one of them"));
            }
            (options.mode, options.is_in_place) = (Mode::ESCAPE, true);
        }
        options.answers = types.first().cloned().zip(types.last().cloned());
        Ok(options)
    }
}
