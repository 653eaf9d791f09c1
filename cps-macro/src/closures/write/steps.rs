//! Asks `rustc` whether a finder takes a *custom* step: an `IndexMut`, a `DerefMut` or an `AsMut` that is not the standard
//! library's. The runtime's `support/steps.rs` answers.
//!
//! The macro cannot see where Rust dereferences a value, so it asks about every value on the way that could be a pointer.

use super::{Scope, Writer};
use crate::closures::fresh_name;
use crate::closures::ir::{Part, Role};
use crate::closures::lower::{Step, step_of};
use crate::emit::generated_call;
use crate::ids::VariableId;
use crate::syntax::marks::{variable, variables_used};
use crate::syntax::template::template;
use crate::syntax::{bare, generated, start_of};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::{Expr, Ident, Stmt};

/// The runtime's functions in a recipe that give a standard collection, an iterator or an `Option`.
const GIVE_NO_POINTER: [&str; 8] =
    ["accessible", "accessible_ref", "readable", "repeatable", "unrivalled", "nth", "one_at", "reborrowed"];

impl Writer<'_> {
    /// The questions about the finder of these parts, and the name of the answer.
    pub(super) fn steps_to_parts(
        &mut self,
        root: VariableId,
        source: &TokenStream,
        parts: &[&Part],
        scope: &Scope,
    ) -> (TokenStream, Ident) {
        let (mut code, steps) = self.steps(root, source, parts[0].name.span(), scope, |this, steps, scope| {
            scope.steps = Some(steps.clone());
            let found = this.find_all(&parts.iter().map(|part| &part.value).collect::<Vec<_>>(), scope);
            let mut asker = Asker { writer: this, steps, scope };
            [found].into_iter().chain(parts.iter().map(|part| asker.part(root, part))).collect()
        });
        let in_doubt: Vec<_> = parts.iter().filter(|it| it.may_be_shared && !self.is_whole(lent_place(it))).collect();
        for part in in_doubt {
            // The program took the steps to its variables mutably too, so only the receiver's own are in doubt.
            let (asked, own) = self.steps(root, source, part.name.span(), scope, |this, steps, scope| {
                let found = this.find_all(&[&part.value], scope);
                [found, Asker { writer: this, steps, scope }.operands(lent_place(part))].into_iter().collect()
            });
            let name = &part.name;
            code.extend(quote_spanned!(name.span()=> #asked #own.to_receiver(#name, &cx);));
        }
        (code, steps)
    }

    /// The same, for the finder of a variable.
    pub(super) fn steps_to_variable(
        &mut self,
        root: VariableId,
        name: &Expr,
        span: Span,
        scope: &Scope,
    ) -> (TokenStream, Ident) {
        let source = self.carried_name(root);
        self.steps(root, &quote!(#source), span, scope, |this, steps, scope| {
            scope.steps = Some(steps.clone());
            this.find_all(&[name], scope)
        })
    }

    /// The questions about a recipe, if this scope is there to ask them.
    pub(super) fn ask_about_recipe(&mut self, recipe: &Expr, scope: &Scope) -> TokenStream {
        let Some(steps) = &scope.steps else { return TokenStream::new() };
        Asker { writer: self, steps, scope }.value(recipe)
    }

    /// Whether a place is a variable, or all that a `&mut` variable points to.
    fn is_whole(&self, place: &Expr) -> bool {
        let is_reference = |id| matches!(self.body.roles.get(&id), Some(Role::Loan { .. } | Role::Found(_)));
        match bare(place) {
            Expr::Unary(target) => variable(&target.expr).is_some_and(is_reference),
            place => variable(place).is_some(),
        }
    }

    /// Declares a `Steps`, and puts questions for it in code that never runs.
    fn steps(
        &mut self,
        root: VariableId,
        source: &TokenStream,
        span: Span,
        scope: &Scope,
        ask: impl FnOnce(&mut Self, &Ident, &mut Scope) -> TokenStream,
    ) -> (TokenStream, Ident) {
        let (span, runtime) = (generated(span), self.runtime());
        let steps = fresh_name(self.program, self.function, "steps", span);
        let (name, mut inner) = self.finder_scope(root, scope);
        let mut questions = ask(self, &steps, &mut inner);
        if may_differ(questions.clone()) {
            let mut asker = Asker { writer: self, steps: &steps, scope: &inner };
            questions.extend(asker.ask(&template!(span, [] => ()), quote!(Unseen), 0));
        }
        let code = quote_spanned! {span=>
            let #steps = #runtime::Steps(0);
            if false {
                #[allow(clippy::diverging_sub_expression)]
                #steps.ask(#runtime::unreached());
                let #name = #runtime::target_of(&#source);
                #questions
            }
        };
        (code, steps)
    }
}

/// Whether two copies of some code may get different types. Only a macro or a `const` block brings in code of the user's
/// that is neither a variable nor a path.
fn may_differ(code: TokenStream) -> bool {
    let trees: Vec<_> = code.into_iter().collect();
    trees.iter().enumerate().any(|(at, tree)| match (tree, &trees[at + 1..]) {
        (TokenTree::Group(group), _) => may_differ(group.stream()),
        (TokenTree::Ident(_), [TokenTree::Punct(bang), TokenTree::Group(_), ..]) => bang.as_char() == '!',
        (TokenTree::Ident(word), [TokenTree::Group(_), ..]) => word == "const",
        _ => false,
    })
}

fn lent_place(part: &Part) -> &Expr {
    let Expr::Reference(borrow) = bare(&part.value) else { unreachable!("a part is a `&mut` to a place") };
    &borrow.expr
}

struct Asker<'w, 'a> {
    writer: &'w mut Writer<'a>,
    /// The name of the runtime's `Steps`.
    steps: &'w Ident,
    scope: &'w Scope,
}

impl Asker<'_, '_> {
    /// About the steps to a part, and its coercion to the type that the callee wants.
    fn part(&mut self, root: VariableId, part: &Part) -> TokenStream {
        let (place, name, value) = (lent_place(part), &part.name, self.written(part.value.clone()));
        let is_root = self.writer.is_whole(place) && variables_used(place) == [root];
        let mut code = if is_root { TokenStream::new() } else { self.operands(place) };
        code.extend(self.ask(place, quote!(coerced(#name, #value)), 2));
        code
    }

    /// About a value, and the steps that lead to it.
    fn value(&mut self, value: &Expr) -> TokenStream {
        let is_key = |id: &VariableId| matches!(self.writer.body.roles.get(id), Some(Role::Key | Role::Position));
        if variables_used(value).iter().all(is_key) {
            return TokenStream::new();
        }
        let may_be_pointer = match bare(value) {
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => true,
            Expr::Call(_) => GIVE_NO_POINTER.iter().all(|name| generated_call(value, name).is_none()),
            Expr::MethodCall(call) => step_of(call) == Some(Step::Pick),
            _ => false,
        };
        let mut code = self.operands(value);
        code.extend(may_be_pointer.then(|| self.ask(value, quote!(Dereferenced), 2)));
        code
    }

    /// About the steps that lead to a value.
    fn operands(&mut self, value: &Expr) -> TokenStream {
        match bare(value) {
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Unary(syn::ExprUnary { expr: inner, .. })
            | Expr::Reference(syn::ExprReference { expr: inner, .. }) => self.value(inner),
            Expr::Index(it) => {
                let key = self.written((*it.index).clone());
                [self.operands(&it.expr), self.ask(&it.expr, quote!(Indexed(&(#key))), 2)].into_iter().collect()
            }
            Expr::Call(syn::ExprCall { args: all, .. }) | Expr::Tuple(syn::ExprTuple { elems: all, .. })
                if generated_call(value, "follow").is_none() =>
            {
                all.iter().map(|it| self.value(it)).collect()
            }
            Expr::MethodCall(call) if call.method == "reborrow_for_cps" => {
                [self.operands(&call.receiver), self.ask(&call.receiver, quote!(Reborrowed), 0)].into_iter().collect()
            }
            Expr::MethodCall(call) => {
                let mut code: TokenStream =
                    call.args.iter().chain([&*call.receiver]).map(|it| self.value(it)).collect();
                if call.method == "as_mut" {
                    code.extend(self.ask(&call.receiver, quote!(Converted), 0));
                } else if call.method == "as_deref_mut" {
                    code.extend(self.ask(&call.receiver, quote!(DereferencedInside), 1));
                }
                code
            }
            Expr::Block(it) => self.block(&it.block),
            Expr::If(it) => {
                let otherwise = it.else_branch.as_ref().map(|(_, otherwise)| self.value(otherwise));
                [self.block(&it.then_branch)].into_iter().chain(otherwise).collect()
            }
            // The closures in a recipe never run.
            Expr::Path(_) | Expr::Closure(_) => TokenStream::new(),
            _ => self.ask(value, quote!(Unseen), 0),
        }
    }

    fn block(&mut self, block: &syn::Block) -> TokenStream {
        let statements = block.stmts.iter().map(|stmt| match stmt {
            Stmt::Expr(value, _) => self.value(value),
            Stmt::Local(syn::Local { init: Some(init), .. }) => {
                [self.value(&init.expr), self.written(stmt.clone())].into_iter().collect()
            }
            _ => TokenStream::new(),
        });
        let statements: TokenStream = statements.collect();
        quote_spanned!(self.writer.span=> { #statements })
    }

    fn written(&mut self, piece: impl crate::program::Part) -> TokenStream {
        self.writer.substituted(piece, self.scope)
    }

    /// One question, of a `kind` that the runtime names. It first looks behind up to `pointers` standard pointers.
    fn ask(&mut self, place: &Expr, kind: TokenStream, pointers: usize) -> TokenStream {
        let (span, runtime, steps) = (generated(start_of(place)), self.writer.runtime(), self.steps);
        let place = self.written(place.clone());
        let (mut step, mut code) =
            (quote_spanned!(span=> #steps.at(&(#place), #runtime::steps::#kind)), TokenStream::new());
        for method in std::iter::repeat_n("target", pointers).chain(["take"]) {
            let method = Ident::new(method, span);
            code.extend(quote_spanned!(span=> let answer = #step.#method();));
            step = quote_spanned!(span=> #steps.note(answer.0, answer));
        }
        quote_spanned!(span=> #code #step;)
    }
}
