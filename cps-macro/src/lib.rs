//! The macros of `cps-runtime`. Depend on that crate, which re-exports them.
//!
//! `shift!(|k| …)` suspends the code from itself out to the nearest `reset!`, and gives that code to a closure, the
//! *handler*, as a value `k`, the *continuation*. Rust cannot suspend an ordinary function. So `#[cps]` finds the
//! functions that may be suspended, those that *shift*, and rewrites them.
//!
//! A macro is given only the item that it is on. What is declared inside that item is *in sight*; all else is *out of
//! sight*. It is given no types either, so it works from those that the source makes *evident*, and has `rustc` check
//! its guesses.
//!
//! The crate is a pipeline, and `attribute`, `analyse` and `passes` in this file are all of its flow.
//! `docs/internals.md` defines the terms.

// Each module uses only those above it in this list, which a test checks.

// Typed ids, and tables that they index.
mod ids;
// What a shift may do with its continuation.
mod mode;
// Tools for `syn`'s trees.
mod syntax;
// Answer types, and the lifetime of a continuation.
mod answers;
// A type, as far as the source shows it.
mod ty;
// What is guessed from the names in the standard library.
mod std_names;
// The errors of each function.
mod errors;
// Small pieces of generated code.
mod emit;
// Other attribute macros on the same item.
mod attributes;

// Lists the functions, types and macros of the annotated item.
mod collect;
// Ties names to variables, and calls to functions.
mod resolve;
// What an expression does with its variables.
mod uses;
// Code that has `rustc` confirm a guess.
mod checks;
// Has `rustc` confirm that a value which lingers across a shift has no destructor.
mod lingering;
// Finds the code that shifts.
mod find;
// Reads what each handler says of its continuation.
mod handlers;
// Turns handlers, operators and adaptors into simpler Rust.
mod desugar;
// Infers modes, answer types and lifetimes.
mod infer;

// All the tables together.
mod program;
// Simplifies bodies, now that their modes are known.
mod prepare;
// Gives a shifting function its new signature.
mod signature;
// The back end for one-shot code.
mod coroutine;
// The back end for multi-shot code.
mod closures;
// Chooses the back end for each body, and writes everything out.
mod rewrite;

#[cfg(test)]
mod tests;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as TokenStream2;
use program::Program;
use syntax::{expanded, limits};

/// What `#[cps(arguments)] item` becomes.
fn attribute(arguments: TokenStream2, item: TokenStream2) -> TokenStream2 {
    if expanded::contents(arguments.clone()).is_some() {
        return item;
    }
    let expansion = guarded(&item, || {
        let moved = attributes::after_last(arguments.clone());
        let (items, bodies, root) = collect::item(moved.clone().unwrap_or(arguments.clone()), item.clone())?;
        let program = analyse(items, bodies);
        if let Some(error) = find::nothing_to_rewrite(&root, &program, &program.shifts, &program.errors) {
            return Err(error);
        }
        let shifts = program.functions.ids().any(|function| program.shifts.changes_signature(&program, function));
        // Other attribute macros have to see a shifting function as it was written, so they go first.
        let reordered = (shifts && moved.is_none()).then(|| attributes::with_cps_last(&arguments, item.clone()));
        Ok(reordered.flatten().unwrap_or_else(|| rewrite::item(program, root)))
    });
    expansion.unwrap_or_else(|error| [error.into_compile_error(), item].into_iter().collect())
}

/// What a `reset!` or a `shifting!` becomes that is in no `#[cps]` item.
fn lone(name: &str, input: TokenStream2) -> TokenStream2 {
    expanded::contents(input.clone()).unwrap_or_else(|| {
        let expansion = guarded(&input, || {
            let (items, bodies) = collect::lone(name, input.clone())?;
            Ok(rewrite::lone(analyse(items, bodies)))
        });
        expansion.unwrap_or_else(syn::Error::into_compile_error)
    })
}

/// All that comes between `collect` and `rewrite`.
fn analyse(items: collect::Items, bodies: collect::Bodies) -> Program {
    let takes_closures = items.functions.values().any(|function| function.is_shifting_variant);
    let copy = takes_closures.then(|| (items.clone(), bodies.clone()));
    let mut program = passes(items, bodies, &[]);
    // Whether a call needs its callee's shifting variant can depend on a mode, which is known only now.
    if let Some((items, bodies)) = copy
        && let calls @ [_, ..] = &prepare::calls_with_changing_closures(&program)[..]
    {
        program = passes(items, bodies, calls);
    }
    prepare::run(&mut program);
    program
}

/// The passes up to `infer`. One that is given `&mut resolved` changes the code; all else that a pass finds is in the
/// table that it returns.
fn passes(items: collect::Items, bodies: collect::Bodies, variant_calls: &[ids::SiteId]) -> Program {
    let mut errors = errors::Errors::default();
    let mut resolved = resolve::run(items, bodies, &mut errors);
    let shifts = find::run(&mut resolved, variant_calls, &mut errors);
    let handlers = handlers::run(&resolved, &shifts);
    let operations = desugar::run(&mut resolved, &shifts, &handlers, &mut errors);
    let effects = infer::run(&resolved, &shifts, &handlers, &operations, &mut errors);
    Program::new(resolved, shifts, operations, effects, errors, rewrite::finish)
}

/// Starts one use of a macro, and runs `expand` on a stack that is large enough for any input that is not refused.
fn guarded(input: &TokenStream2, expand: impl FnOnce() -> syn::Result<TokenStream2>) -> syn::Result<TokenStream2> {
    limits::check(input.clone())?;
    emit::find_runtime();
    syntax::hygiene::forget_guesses();
    stacker::grow(limits::STACK, expand)
}

/// An operator is rewritten by the `#[cps]` or the `reset!` around it. So one that is expanded on its own has neither.
fn operator(name: &str, input: TokenStream) -> TokenStream {
    let input = TokenStream2::from(input);
    expanded::contents(input.clone()).unwrap_or_else(|| find::no_reset(name, input).into_compile_error()).into()
}

/// Rewrites the functions that shift, in a function, an `impl`, a trait or an inline module.
///
/// A function that does not shift comes out as it went in. One that does gains a hidden last parameter, so it can be
/// called only under a [`reset!`] or from another shifting function. Mark calls that the attribute cannot see with
/// `.cps()`.
///
/// Where a trait and its impls have separate attributes, put the same `#[cps(B)]` on a shifting method in each.
///
/// Answer types are inferred. Where there is nothing to infer them from, state them:
///
/// | Form | Meaning |
/// |---|---|
/// | `#[cps(B)]` | The rest of the computation, and the reset, give `B`. |
/// | `#[cps(B, C)]` | The rest of the computation gives `B`, and the reset gives `C`. |
/// | `#[cps('a, B)]` | Continuations may live for `'a`. |
/// | `#[cps(B, multi, send)]` | Callees may resume more than once, or on other threads. |
/// | `#[cps(in_place)]` | Callees only return or leave, so the function needs no frame and runs as plain code. |
///
/// `#[cps(effect)]` on a trait, and on each `impl` of it, makes it an *effect*: every method with a `self` shifts, under
/// a reset of any type, and each `impl` decides whether it returns, leaves or suspends. Add `multi` or `send` in all
/// those places if some `impl` needs it. Add `shared` on the trait to implement it for `Shared`.
///
/// `#[cps(callbacks)]` on a function that takes closures leaves it as it is for plain callers. A caller in any file can
/// also give it a closure that shifts, by marking the call with `.cps()`. Add `multi` for callers that have it.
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
/// and `Fn`. Give its parameters their types. Its continuations are `OnceCont`s.
///
/// For the others, write `shifting!(multi, |x: X| …)`, `shifting!(send, …)` or `shifting!(multi, send, …)`. Those can
/// be called once, as a `MultiShiftingFnOnce`, a `SendShiftingFnOnce` or a `SendMultiShiftingFnOnce`.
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
/// | `shift!(tag, \|k\| handler)` | Captures up to the tag's [`prompt!`]. `k(x)` is a shifting call, so outer tags stay in reach. |
///
/// A handler takes the locals that it names as a `move` closure does, and may borrow only what lies outside the reset.
/// One that ignores `k`, or only calls it last, may read any local and allocates nothing.
#[proc_macro]
pub fn shift(input: TokenStream) -> TokenStream {
    operator("shift", input)
}

/// Delimits a body, and gives it a `Tag` that shifts can name: `prompt!(|tag| body)`.
///
/// The body's type is its answer type throughout. Shifts to outer tags pass through it, and shifts without a tag stop
/// at it, as do `return` and `?`. It shifts, so it goes under a [`reset!`].
#[proc_macro]
pub fn prompt(input: TokenStream) -> TokenStream {
    operator("prompt", input)
}

/// As a tagged [`shift!`], but `k` has no prompt of its own: `control!(tag, |k| handler)`.
///
/// So a later shift to the tag also captures the code that called `k`.
#[proc_macro]
pub fn control(input: TokenStream) -> TokenStream {
    operator("control", input)
}

/// Leaves a tag's [`prompt!`] or [`escape!`] with a value: `abort!(tag, value)`. Its type is `!`.
#[proc_macro]
pub fn abort(input: TokenStream) -> TokenStream {
    operator("abort", input)
}

/// A prompt that only [`abort!`] can reach: `escape!(|tag| body)`.
///
/// It allocates nothing, and if the tag is unused it is just its body. Other shifts pass through it.
#[proc_macro]
pub fn escape(input: TokenStream) -> TokenStream {
    operator("escape", input)
}

/// Copies the continuation without leaving it, and goes on with a value: `capture!(|k| value)`.
///
/// `k` is a `Cont` or a `SendCont` up to the nearest prompt or reset; with `capture!(tag, |k| value)`, up to the tag's
/// prompt. `k(x)` is a shifting call.
#[proc_macro]
pub fn capture(input: TokenStream) -> TokenStream {
    operator("capture", input)
}

/// Runs `before` on every way into a body, and `after` on every way out: `wind!(before, body, after)`.
///
/// A shift leaves the body before its handler runs, and a resumption enters it again. Dropping a continuation does
/// neither. `before` and `after` may not shift.
#[proc_macro]
pub fn wind(input: TokenStream) -> TokenStream {
    operator("wind", input)
}

/// Runs `cleanup` once, when the body has been left and no continuation can enter it again: `finally!(body, cleanup)`.
#[proc_macro]
pub fn finally(input: TokenStream) -> TokenStream {
    operator("finally", input)
}

/// What `std::panic::catch_unwind` is to plain code: `catch_panic!(body)` gives a `std::thread::Result`.
///
/// It goes with the body into each continuation. The handler of a shift that leaves the body is outside it.
#[proc_macro]
pub fn catch_panic(input: TokenStream) -> TokenStream {
    operator("catch_panic", input)
}

/// Resumes a continuation inside this computation, so that outer tags stay in reach: `resume!(k, value)`.
///
/// `k` is any continuation, or a reference to a multi-shot one.
#[proc_macro]
pub fn resume(input: TokenStream) -> TokenStream {
    operator("resume", input)
}

/// Drops the rest of the computation, up to the nearest prompt or reset, and resumes `k` in its place:
/// `jump!(k, value)`.
///
/// Its type is `!`. A loop of jumps runs in constant memory.
#[proc_macro]
pub fn jump(input: TokenStream) -> TokenStream {
    operator("jump", input)
}
