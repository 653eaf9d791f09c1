//! What an effect's trait gains: the error for a type that does not handle it, the supertraits that `send` needs, and
//! with `shared` an `impl` for the runtime's `Shared`.

use crate::collect::Function;
use crate::emit::{crate_name, runtime};
use crate::program::Program;
use crate::syntax::marks::Mark;
use crate::syntax::options::Options;
use crate::syntax::{generated, mentions, name_of, refusal};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, FnArg, GenericParam, Item, ItemTrait, ReturnType, TraitItem, Type, parse_quote};

/// Adds to `item`, if it is an effect's trait, and gives what is to follow it.
pub fn complete(program: &Program, item: &mut Item) -> Option<TokenStream> {
    let Item::Trait(declared) = item else { return None };
    let (_, options) = program.effect_traits.iter().find(|(name, _)| *name == declared.ident)?;
    if !declared.attrs.iter().any(|it| mentions(it.path(), "on_unimplemented")) {
        let name = name_of(&declared.ident);
        let (message, label) =
            (format!("`{{Self}}` does not handle the effect `{name}`"), format!("this needs a handler of `{name}`"));
        let note =
            format!("pass a value whose type has an `impl {name}`, or take one from the caller as `&mut impl {name}`");
        declared
            .attrs
            .push(parse_quote!(#[diagnostic::on_unimplemented(message = #message, label = #label, note = #note)]));
    }
    add_thread_bounds(program, declared);
    let span = generated(options.shared.as_ref()?.span());
    Some(for_shared(program, declared, options, span).unwrap_or_else(syn::Error::into_compile_error))
}

/// Code that uses an effect with `send` takes its handler along to other threads, so every handler has to allow that.
fn add_thread_bounds(program: &Program, declared: &mut ItemTrait) {
    let operations = declared.items.iter().filter_map(|item| operation(program, item));
    let sent: Vec<&Function> = operations.filter(|it| it.options.mode.sends).collect();
    let is_shared = |it: &&Function| {
        it.options.mode.clones
            || it
                .signature
                .receiver()
                .is_some_and(|it| matches!(&*it.ty, Type::Reference(to) if to.mutability.is_none()))
    };
    for (name, is_needed) in [("Send", !sent.is_empty()), ("Sync", sent.iter().any(is_shared))] {
        if is_needed && !mentions(&declared.supertraits, name) {
            let name = syn::Ident::new(name, generated(declared.ident.span()));
            declared.colon_token.get_or_insert_default();
            declared.supertraits.push(syn::parse_quote_spanned!(name.span()=> ::core::marker::#name));
        }
    }
}

/// `impl<H: Trait> Trait for Shared<H>`, as a user would write it. Its own attribute then rewrites it.
fn for_shared(program: &Program, declared: &ItemTrait, options: &Options, span: Span) -> syn::Result<TokenStream> {
    if options.mode.sends {
        let help = "remove `shared`, and keep what is shared in an `Arc<Mutex<…>>` in the handler";
        return Err(refusal(span, "a `Shared` stays on one thread, so it cannot handle an effect with `send`", help));
    }
    let (name, (_, arguments, _)) = (&declared.ident, declared.generics.split_for_impl());
    let (effect, supertraits) = (quote!(#name #arguments), &declared.supertraits);
    let inner = quote_spanned!(span=> <CpsHandler as #effect>);
    let items =
        declared.items.iter().map(|item| forwarded(program, item, &inner, span)).collect::<syn::Result<Vec<_>>>()?;
    let mut generics = declared.generics.clone();
    let is_multi = |item: &TraitItem| operation(program, item).is_some_and(|it| it.options.mode.clones);
    let clone = declared.items.iter().any(is_multi).then(|| quote!(+ ::core::clone::Clone));
    generics.params.push(syn::parse_quote_spanned!(span=> CpsHandler: #effect #clone));
    if !supertraits.is_empty() {
        generics.make_where_clause().predicates.push(syn::parse_quote_spanned!(span=> Self: #supertraits));
    }
    let (parameters, _, bounds) = generics.split_for_impl();
    let (runtime, conditions, arguments) = (crate_name(span), conditions(&declared.attrs), written(options));
    Ok(quote_spanned! {span=>
        #conditions
        #[::#runtime::cps(effect, #arguments)]
        impl #parameters #effect for ::#runtime::Shared<CpsHandler> #bounds { #(#items)* }
    })
}

fn operation<'a>(program: &'a Program, item: &TraitItem) -> Option<&'a Function> {
    let TraitItem::Fn(method) = item else { return None };
    Mark::Function.get(&method.attrs).map(|id| &program.functions[id]).filter(|it: &&Function| it.is_operation)
}

/// The item of that `impl` which passes `item` on to the `inner` handler.
fn forwarded(program: &Program, item: &TraitItem, inner: &TokenStream, span: Span) -> syn::Result<TokenStream> {
    match (item, operation(program, item)) {
        (_, Some(operation)) => forwarded_operation(program, operation, inner, span),
        (TraitItem::Fn(function), _) if function.default.is_some() => Ok(TokenStream::new()),
        (TraitItem::Const(syn::TraitItemConst { attrs, ident, ty, .. }), _) => {
            let conditions = conditions(attrs);
            Ok(quote_spanned!(span=> #conditions const #ident: #ty = #inner::#ident;))
        }
        (TraitItem::Type(syn::TraitItemType { attrs, ident, generics, .. }), _) if generics.params.is_empty() => {
            let conditions = conditions(attrs);
            Ok(quote_spanned!(span=> #conditions type #ident = #inner::#ident;))
        }
        _ => {
            let span = if let TraitItem::Fn(function) = item { function.sig.ident.span() } else { item.span() };
            Err(refusal(span, "a `Shared` cannot pass this item on to its handler", "move it to another trait"))
        }
    }
}

/// `fn get(&mut self, key: K) -> V` takes the handler out of the `Shared`, calls its `get`, and puts it back.
fn forwarded_operation(
    program: &Program,
    operation: &Function,
    inner: &TokenStream,
    span: Span,
) -> syn::Result<TokenStream> {
    let mut signature = operation.signature.clone();
    let Some(Type::Reference(receiver)) = signature.receiver().map(|it| (*it.ty).clone()) else {
        let help = "take `&mut self` or `&self`";
        return Err(refusal(
            signature.ident.span(),
            "an operation of a `shared` effect cannot take its handler away",
            help,
        ));
    };
    let returns_borrow = matches!(&signature.output, ReturnType::Type(_, output) if program.has_elided_lifetime(output)
        || mentions(output, "impl")
        || receiver.lifetime.as_ref().is_some_and(|it| program.lifetimes_of(output).contains(it)));
    if returns_borrow {
        let problem =
            "an operation of a `shared` effect cannot return a borrow of its handler, which others may change";
        return Err(refusal(signature.output.span(), problem, "return an owned value"));
    }
    let mut names = Vec::new();
    for input in &mut signature.inputs {
        if let FnArg::Typed(input) = input {
            let (name, conditions) = (format_ident!("argument{}", names.len(), span = span), conditions(&input.attrs));
            *input.pat = parse_quote!(#name);
            names.push(quote!(#conditions #name));
        }
    }
    // An `impl Trait` may become one more parameter, so then they are all left to inference.
    let is_named = |parameter: &GenericParam| match parameter {
        GenericParam::Type(it) => Some(it.ident.clone()),
        GenericParam::Const(it) => Some(it.ident.clone()),
        GenericParam::Lifetime(_) => None,
    };
    let parameters: Vec<_> = signature.generics.params.iter().filter_map(is_named).collect();
    let answer = operation.options.answers.is_none().then(|| quote!(_));
    let turbofish =
        (!parameters.is_empty() && !mentions(&signature.inputs, "impl")).then(|| quote!(::<#(#parameters,)* #answer>));
    let this = signature.receiver().map(|it| it.self_token);
    let (runtime, name, mutability) = (runtime(span), &signature.ident, receiver.mutability);
    let (conditions, arguments, cps) =
        (conditions(&operation.attributes), written(&operation.options), crate_name(span));
    let call = quote_spanned!(span=> #inner::#name #turbofish(&#mutability *handler, #(#names),*).cps());
    let is_never = matches!(&signature.output, ReturnType::Type(_, output) if matches!(**output, Type::Never(_)));
    let rest = if is_never {
        call
    } else {
        quote_spanned!(span=> let result = #call; #runtime::CheckedOut::check_in(handler); result)
    };
    Ok(quote_spanned! {span=>
        #conditions
        #[::#cps::cps(#arguments)]
        #signature {
            let #mutability handler = #runtime::CheckedOut::new(#this);
            #rest
        }
    })
}

/// The `#[cfg]`s among some attributes.
fn conditions(attributes: &[Attribute]) -> TokenStream {
    attributes.iter().filter(|it| it.path().is_ident("cfg")).map(ToTokens::to_token_stream).collect()
}

/// The arguments that say what `options` do of a signature.
fn written(options: &Options) -> TokenStream {
    let (lifetime, multi) = (options.lifetime.iter(), options.mode.clones.then(|| quote!(multi)));
    let answers = options.answers.iter().flat_map(|(rest, reset)| [rest, reset]);
    let in_place = options.is_in_place.then(|| quote!(in_place));
    quote!(#(#lifetime,)* #(#answers,)* #multi #in_place)
}
