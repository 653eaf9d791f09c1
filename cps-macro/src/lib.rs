//! The macros of `cps-runtime`. Depend on that crate, which re-exports them.
//!
//! The passes, in the order they run:
//!
//! 1. [`collect`] lists the functions, types and macros of the annotated item.
//! 2. [`resolve`] ties names to variables and calls to functions.
//! 3. [`find`] works out which functions shift.
//! 4. [`desugar`] turns handlers and adaptors into simpler Rust.
//! 5. [`infer`] works out answer types, modes and lifetimes.
//! 6. [`rewrite`] gives each shifting function its [`signature`], and its body to [`closures`] or [`coroutine`].
#![allow(rustdoc::private_intra_doc_links)]

mod closures;
mod collect;
mod coroutine;
mod desugar;
mod emit;
mod find;
mod infer;
mod program;
mod resolve;
mod rewrite;
mod signature;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as TokenStream2;
use program::Program;
use syntax::{expanded, limits};

/// Rewrites the functions that shift, in a function, an `impl`, a trait or an inline module.
///
/// A function that does not shift comes out as it went in. One that does gains a hidden last parameter, so it can be
/// called only under a [`reset!`] or from another shifting function. Mark calls that the attribute cannot see with
/// `.cps()`.
///
/// Answer types are inferred. Where there is nothing to infer them from, state them:
///
/// | Form | Meaning |
/// |---|---|
/// | `#[cps(B)]` | The rest of the computation, and the reset, give `B`. |
/// | `#[cps(B, C)]` | The rest of the computation gives `B`, and the reset gives `C`. |
/// | `#[cps('a, B)]` | Continuations may live for `'a`. |
/// | `#[cps(B, multi, send)]` | Callees may resume more than once, or on other threads. |
#[proc_macro_attribute]
pub fn cps(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute(arguments.into(), item.into()).into()
}

/// Runs an expression, and delimits the shifts in it.
///
/// The expression uses outer variables as a closure does, and `return` and `?` stop at the reset.
/// `reset!(move …)` takes them, as a `move` closure does.
///
/// Outside a [`#[cps]`](macro@cps) item, `reset!(f(…))` takes `f` to be a shifting function if nothing else in it
/// shifts. For a plain `f`, write `reset!({ f(…) })`.
#[proc_macro]
pub fn reset(input: TokenStream) -> TokenStream {
    lone("reset", input.into()).into()
}

/// Makes a closure that shifts into a value that any function can take.
///
/// The value implements `ShiftingFnOnce`, and `ShiftingFnMut` and `ShiftingFn` if the closure would implement `FnMut`
/// and `Fn`. Give its parameters their types. Its continuations are one-shot.
#[proc_macro]
pub fn shifting(input: TokenStream) -> TokenStream {
    lone("shifting", input.into()).into()
}

/// Takes the rest of the computation, up to the nearest [`reset!`], and makes a handler's value the reset's.
///
/// | Form | Meaning |
/// |---|---|
/// | `shift!(\|k\| handler)` | `k` is the continuation, and `k(x)` resumes it with `x` as the value of the shift. |
/// | `shift!(\|k: Cont<A, B>\| -> C { … })` | The shift yields `A`, `k` returns `B`, and the reset returns `C`. |
/// | `shift!(name)` | The handler is a function. |
///
/// A handler takes the locals that it names as a `move` closure does, and may borrow only what lies outside the reset.
/// One that ignores `k`, or only calls it last, may read any local and allocates nothing.
#[proc_macro]
pub fn shift(input: TokenStream) -> TokenStream {
    expanded::contents(input.into()).unwrap_or_else(|| find::no_reset().into_compile_error()).into()
}

fn attribute(arguments: TokenStream2, item: TokenStream2) -> TokenStream2 {
    if expanded::contents(arguments.clone()).is_some() {
        return item;
    }
    let expansion = guarded(&item, || {
        let (program, root) = collect::item(arguments, item.clone())?;
        Ok(rewrite::item(&mut analyse(program), root))
    });
    expansion.unwrap_or_else(|error| [error.into_compile_error(), item].into_iter().collect())
}

fn lone(name: &str, input: TokenStream2) -> TokenStream2 {
    expanded::contents(input.clone()).unwrap_or_else(|| {
        let expansion = guarded(&input, || Ok(rewrite::lone(&mut analyse(collect::lone(name, input.clone())?))));
        expansion.unwrap_or_else(syn::Error::into_compile_error)
    })
}

fn guarded(input: &TokenStream2, expand: impl FnOnce() -> syn::Result<TokenStream2>) -> syn::Result<TokenStream2> {
    limits::check(input.clone())?;
    emit::find_runtime();
    stacker::grow(limits::STACK, expand)
}

fn analyse(mut program: Program) -> Program {
    resolve::calls(&mut program);
    find::shifts(&mut program);
    desugar::bodies(&mut program);
    infer::answers(&mut program);
    closures::prepare(&mut program);
    resolve::variables(&mut program);
    program
}
