//! The first pass: reads the annotated item into [`Items`], which lists what it declares, and the [`Bodies`] of its
//! functions.
//!
//! The other files here answer the questions that need only declarations: what a path names, what a written type is,
//! and what a macro call reaches.

mod callbacks;
mod captured_callees;
mod effects;
mod index;
mod items;
mod lifetimes;
mod macros;
mod routes;
mod transplant;
mod types;

pub use captured_callees::is_captured_callee;
pub use index::{Index, TypeInfo, impl_head, trait_names};
pub use items::{Function, Items, Owner, OwnerKind};
pub use lifetimes::Lifetimes;

use crate::ids::{FunctionId, Id, ScopeId, Table};
use crate::syntax::closures::closure_inputs;
use crate::syntax::macros::{after_move, open};
use crate::syntax::marks::Mark;
use crate::syntax::options::Options;
use crate::syntax::template::block_expr;
use crate::syntax::{declares_static, expanded, fragments, last_name, name_of, refusal};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::Parse;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Item, Meta, Signature, TraitItemFn, parse_quote};

/// The block of each function that has one, with its macro calls opened.
pub type Bodies = Table<FunctionId, Option<Expr>>;

/// What `#[cps]` is on.
pub enum Root {
    Item(Box<Item>),
    /// A trait's method without a body.
    Declaration(Box<TraitItemFn>),
}

/// Reads `#[cps(arguments)] tokens`. Each function in the returned [`Root`] is marked with its id.
pub fn item(arguments: TokenStream, tokens: TokenStream) -> syn::Result<(Items, Bodies, Root)> {
    let mut collector = Collector::new(Options::read(arguments)?);
    let root = match fragments::parse(Item::parse, tokens.clone(), |visitor, item| visitor.visit_item_mut(item))? {
        mut item @ Item::Fn(_) => {
            collector.owner.kind = OwnerKind::Unseen;
            collector.is_annotated = true;
            visit_mut::visit_item_mut(&mut collector, &mut item);
            Root::Item(Box::new(item))
        }
        mut item @ (Item::Impl(_) | Item::Trait(_) | Item::Mod(syn::ItemMod { content: Some(_), .. })) => {
            collector.visit_item_mut(&mut item);
            Root::Item(Box::new(item))
        }
        _ => {
            let help = "put it on a function, an `impl`, a trait, or a module with its items in braces";
            let method =
                fragments::parse(TraitItemFn::parse, tokens, |visitor, it| visitor.visit_trait_item_fn_mut(it));
            let mut method = method.map_err(|_| refusal(Span::call_site(), "`#[cps]` cannot go on this item", help))?;
            collector.owner.kind = OwnerKind::Unseen;
            collector.is_annotated = true;
            collector.visit_trait_item_fn_mut(&mut method);
            Root::Declaration(Box::new(method))
        }
    };
    collector.finish().map(|(items, bodies)| (items, bodies, root))
}

/// Reads a `reset!` or a `shifting!` that is outside any attribute, as the body of a function of its own.
pub fn lone(name: &str, input: TokenStream) -> syn::Result<(Items, Bodies)> {
    let one_expression = |input: syn::parse::ParseStream| {
        while name == "shifting" && input.peek(syn::Ident) && input.peek2(syn::Token![,]) {
            input.parse::<syn::Ident>()?;
            input.parse::<syn::Token![,]>()?;
        }
        input.parse::<syn::Expr>()?;
        input.parse::<Option<syn::Token![,]>>()
    };
    fragments::parse(one_expression, after_move(input.clone()).unwrap_or_else(|| input.clone()), |_, _| {})?;
    let mut collector = Collector::new(Options::default());
    collector.items.is_lone_reset = true;
    let (runtime, name) = (crate::emit::crate_name(Span::call_site()), syn::Ident::new(name, Span::call_site()));
    let mut body: Block = parse_quote!({ ::#runtime::#name!(#input) });
    collector.function(&mut Vec::new(), &parse_quote!(fn __reset()), Some(&mut body));
    let (items, mut bodies) = collector.finish()?;
    if let Some(Expr::Block(body)) = &mut bodies[FunctionId::from_index(0)]
        && let [syn::Stmt::Expr(call, _)] = &mut body.block.stmts[..]
    {
        captured_callees::take_in(call);
    }
    Ok((items, bodies))
}

struct Collector {
    items: Items,
    bodies: Bodies,
    scope: ScopeId,
    owner: Owner,
    /// The arguments of the nearest `#[cps]`.
    options: Options,
    /// The outer `#[cps]` is on the function that comes next.
    is_annotated: bool,
    /// The attributes of each item around the current one, starting with the annotated item.
    attributes: Vec<Vec<Attribute>>,
    errors: Vec<syn::Error>,
}

impl Collector {
    fn new(options: Options) -> Self {
        let (mut items, bodies, owner, attributes, errors): (Items, _, _, _, _) = Default::default();
        let scope = items.index.add_scope(None, None);
        Self { items, bodies, scope, owner, options, is_annotated: false, attributes, errors }
    }

    /// Opens the macro calls, which needs the whole index, and adds the variants of functions.
    fn finish(self) -> syn::Result<(Items, Bodies)> {
        let Self { mut items, mut bodies, mut errors, .. } = self;
        if let Some(error) = errors.pop() {
            return Err(error);
        }
        effects::extend_to_impls(&mut items);
        for id in items.functions.ids() {
            if let Some(body) = &mut bodies[id] {
                open(body, &|name| items.index.macros.contains_key(name));
            }
            let function = &items.functions[id];
            callbacks::check(function, bodies[id].as_ref())?;
            // A copy of the function would have a copy of the `static`.
            let may_be_copied = closure_inputs(&function.signature).iter().any(Option::is_some)
                || items.routed_input(&function.signature).is_some();
            if !may_be_copied || bodies[id].as_ref().is_some_and(|body| declares_static(quote!(#body))) {
                continue;
            }
            let may_have_variant = function.owner.trait_name.is_none() || function.options.callbacks.is_some();
            if may_have_variant && closure_inputs(&function.signature).iter().any(Option::is_some) {
                let mut variant =
                    Function { id: items.functions.next_id(), is_shifting_variant: true, ..function.clone() };
                variant.signature.ident = crate::emit::shifting_variant_name(&variant.signature.ident);
                callbacks::export(&mut variant, bodies[id].is_some());
                items.functions[id].shifting_variant = Some(items.functions.push(variant));
                bodies.push(bodies[id].clone());
            } else if let Some(variant) = items.route_variant_of(id) {
                items.functions[id].route_variant = Some(items.functions.push(variant));
                bodies.push(bodies[id].clone());
            }
        }
        Ok((items, bodies))
    }

    /// Reads the arguments of a `#[cps]` inside the outer one. That attribute is left as one that does nothing, so that
    /// its import is still used.
    fn nested_options(&mut self, attributes: &mut [Attribute]) -> Option<Options> {
        let attribute = attributes.iter_mut().find(|attribute| last_name(attribute.path()) == "cps")?;
        let options = match &attribute.meta {
            Meta::Path(_) => Ok(Options::default()),
            meta => meta.require_list().and_then(|list| Options::read(list.tokens.clone())),
        };
        let (path, arguments) = (attribute.path(), expanded::arguments(quote!()));
        attribute.meta = parse_quote!(#path(#arguments));
        options.map_err(|error| self.errors.push(error)).ok()
    }

    /// Visits an item's contents with its own options, if it has any, and this owner.
    fn within(&mut self, options: Option<Options>, owner: Owner, visit: impl FnOnce(&mut Self)) {
        // Only the annotated item itself takes all of the outer attribute's arguments.
        let is_root = self.attributes.len() == 1 && self.items.functions.ids().len() == 0;
        let inherited = || if is_root { self.options.clone() } else { self.options.inherited() };
        let options = options.filter(|options| !options.is_empty()).unwrap_or_else(inherited);
        self.errors.extend(effects::misplaced(&options, &owner));
        let outer =
            (std::mem::replace(&mut self.options, options), std::mem::replace(&mut self.owner, owner), self.scope);
        visit(self);
        (self.options, self.owner, self.scope) = outer;
    }

    fn function(&mut self, attributes: &mut Vec<Attribute>, signature: &Signature, body: Option<&mut Block>) {
        let id = self.items.functions.next_id();
        self.attributes.push(attributes.clone());
        let own = self.nested_options(attributes);
        let is_annotated = std::mem::take(&mut self.is_annotated) || own.is_some();
        let is_operation =
            self.options.effect.is_some() && self.owner.trait_name.is_some() && signature.receiver().is_some();
        let outermost = (self.owner.kind == OwnerKind::Unseen).then_some(&self.options);
        self.errors.extend(own.iter().chain(outermost).filter_map(|it| effects::misplaced(it, &Owner::default())));
        let own = own.filter(|own| !is_operation || !own.is_empty());
        let body_scope = self.items.index.add_scope(Some(self.scope), None);
        self.items.functions.push(Function {
            id,
            attributes: attributes.clone(),
            unexpanded_attributes: self.attributes.iter().skip(1).flatten().cloned().collect(),
            signature: signature.clone(),
            owner: self.owner.clone(),
            scope: self.scope,
            body_scope,
            options: own.unwrap_or_else(|| self.options.clone()),
            is_annotated,
            is_operation,
            shifting_variant: None,
            is_shifting_variant: false,
            route_variant: None,
            route_of: None,
        });
        self.bodies.push(None);
        self.visit_signature_mut(&mut signature.clone());
        self.items.index.add_function(self.scope, signature, &self.owner, id);
        Mark::Function.set(attributes, id);
        // An attribute macro on a function does nothing to the functions inside it.
        let outer = std::mem::replace(&mut self.attributes, vec![Vec::new()]);
        if let Some(body) = body {
            self.within(None, Owner::default(), |this| {
                this.scope = body_scope;
                this.visit_block_mut(body);
            });
            self.bodies[id] = Some(block_expr(body.clone()));
        }
        self.attributes = outer;
        self.attributes.pop();
    }
}

impl VisitMut for Collector {
    fn visit_item_mut(&mut self, item: &mut Item) {
        self.items.index.add_item(self.scope, item);
        let depth = self.attributes.len();
        if let Item::Impl(syn::ItemImpl { attrs, .. })
        | Item::Trait(syn::ItemTrait { attrs, .. })
        | Item::Mod(syn::ItemMod { attrs, .. }) = item
        {
            self.attributes.push(attrs.clone());
        }
        visit_mut::visit_item_mut(self, item);
        self.attributes.truncate(depth);
    }

    fn visit_type_trait_object_mut(&mut self, object: &mut syn::TypeTraitObject) {
        self.items.index.objects.extend(trait_names(&object.bounds));
        visit_mut::visit_type_trait_object_mut(self, object);
    }

    fn visit_item_mod_mut(&mut self, module: &mut syn::ItemMod) {
        let options = self.nested_options(&mut module.attrs);
        self.within(options, Owner::default(), |this| {
            this.scope = this.items.index.add_scope(Some(this.scope), Some(name_of(&module.ident)));
            visit_mut::visit_item_mod_mut(this, module);
        });
    }

    fn visit_item_impl_mut(&mut self, block: &mut syn::ItemImpl) {
        let owner = Owner {
            kind: OwnerKind::Impl,
            generics: block.generics.clone(),
            self_type: Some((*block.self_ty).clone()),
            trait_name: block.trait_.as_ref().map(|(_, path, _)| last_name(path)),
            trait_path: block.trait_.as_ref().map(|(_, path, _)| path.clone()),
        };
        let options = self.nested_options(&mut block.attrs);
        self.within(options, owner, |this| visit_mut::visit_item_impl_mut(this, block));
    }

    fn visit_item_trait_mut(&mut self, block: &mut syn::ItemTrait) {
        let trait_name = Some(name_of(&block.ident));
        let (name, (_, arguments, _)) = (&block.ident, block.generics.split_for_impl());
        let (generics, trait_path) = (block.generics.clone(), Some(parse_quote!(#name #arguments)));
        let owner = Owner { kind: OwnerKind::Trait, generics, self_type: None, trait_name, trait_path };
        let options = self.nested_options(&mut block.attrs);
        self.within(options, owner, |this| {
            visit_mut::visit_item_trait_mut(this, block);
            if this.options.effect.is_some() {
                this.items.effect_traits.push((block.ident.clone(), this.options.clone()));
            }
        });
    }

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.function(&mut function.attrs, &function.sig, Some(&mut function.block));
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.function(&mut function.attrs, &function.sig, Some(&mut function.block));
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut TraitItemFn) {
        self.function(&mut function.attrs, &function.sig, function.default.as_mut());
    }
}
