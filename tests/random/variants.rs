//! Wraps a generated program in the code that runs it. In the text of a program, `¶` follows each call that shifts.

/// A way to compile a program with `#[cps]`. The harness has a comparison of the same name.
pub struct Variant {
    pub name: &'static str,
    pub wrap: fn(functions: &str, body: &str) -> String,
    /// The least percentage of the valid programs that must compile. The rest may be refused, but never be wrong.
    pub least_accepted: usize,
    /// How many programs to compile together. Each crate has a fixed cost, but one refusal has it all checked again.
    pub batch_size: usize,
}

pub const VARIANTS: [Variant; 3] = [
    Variant {
        name: "one_shot",
        wrap: |functions, body| module("OnceCont<'static, (), Parked>| -> Parked { Parked::At(k) }", functions, body),
        least_accepted: 97,
        batch_size: 12,
    },
    // Calls out of sight make a reset use closures, here under one-shot continuations, where drops can be compared.
    Variant {
        name: "chained",
        wrap: |functions, body| {
            let functions = functions.replace("fn ", "#[cps_runtime::cps('static, Parked)] fn ");
            let run = format!(
                "pub fn run() -> Parked {{ cps_runtime::reset!(Parked::Done({{ pause(())¶; {} }})) }}",
                body.replace("return ", "return Parked::Done")
            );
            format!("use crate::parked::pause; use cps_runtime::{{catch_panic, finally}}; {functions} {run}")
                .replace('¶', ".cps()")
        },
        least_accepted: 92,
        batch_size: 5,
    },
    Variant {
        name: "multi_shot",
        wrap: |functions, body| module("Cont<'static, (), Parked>| -> Parked { Parked::Fork(k) }", functions, body),
        least_accepted: 92,
        batch_size: 5,
    },
];

fn module(handler: &str, functions: &str, body: &str) -> String {
    let pause = format!(
        "fn pause<T: Clone>(value: T) -> T {{ cps_runtime::shift!(|k: cps_runtime::{handler}); count_pause(); value }}"
    );
    let run = "pub fn run() -> Parked { cps_runtime::reset!(Parked::Done(main_body())) }";
    format!("#[cps_runtime::cps] mod inner {{ use crate::*; use cps_runtime::{{catch_panic, finally}}; {pause} {functions} fn main_body() -> i64 {{ {body} }} {run} }} pub use inner::run;").replace('¶', "")
}

/// The oracle: the program as plain Rust.
pub fn plain(functions: &str, body: &str) -> String {
    format!("use crate::plain::{{catch_panic, finally, pause}}; {functions} pub fn run() -> i64 {{ {body} }}")
        .replace('¶', "")
}
