//! Random programs, with plain `rustc` as the oracle.
//!
//! `RANDOM_PROGRAMS` says how many to try, `RANDOM_SEED` which to start from, `RANDOM_EDITION` in which edition,
//! and `RANDOM_VARIANT` names the one variant to try.

#[path = "../common/mod.rs"]
mod common;
mod disguise;
mod generator;

use common::{Package, setting};
use disguise::Disguise;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

const BATCH: u64 = 100;

/// A way to compile a program. In the text of a program, `¶` follows each call that shifts.
struct Variant {
    name: &'static str,
    wrap: fn(functions: &str, body: &str) -> String,
    /// The least percentage of the valid programs that must compile. The rest may be refused, but never be wrong.
    least_accepted: usize,
}

const VARIANTS: [Variant; 4] = [
    Variant {
        name: "plain",
        wrap: |functions, body| {
            format!("use crate::plain::{{catch_panic, finally, pause}}; {functions} pub fn run() -> i64 {{ {body} }}")
                .replace('¶', "")
        },
        least_accepted: 100,
    },
    Variant {
        name: "one_shot",
        wrap: |functions, body| module("OnceCont<'static, (), Parked>| -> Parked { Parked::At(k) }", functions, body),
        least_accepted: 85,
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
        least_accepted: 60,
    },
    Variant {
        name: "multi_shot",
        wrap: |functions, body| module("Cont<'static, (), Parked>| -> Parked { Parked::Fork(k) }", functions, body),
        least_accepted: 60,
    },
];

fn module(handler: &str, functions: &str, body: &str) -> String {
    let pause = format!(
        "fn pause<T: Clone>(value: T) -> T {{ cps_runtime::shift!(|k: cps_runtime::{handler}); count_pause(); value }}"
    );
    let run = "pub fn run() -> Parked { cps_runtime::reset!(Parked::Done(main_body())) }";
    format!("#[cps_runtime::cps] mod inner {{ use crate::*; use cps_runtime::{{catch_panic, finally}}; {pause} {functions} fn main_body() -> i64 {{ {body} }} {run} }} pub use inner::run;").replace('¶', "")
}

fn variants() -> impl Iterator<Item = &'static Variant> {
    let chosen = std::env::var("RANDOM_VARIANT").ok();
    VARIANTS
        .iter()
        .filter(move |variant| variant.name == "plain" || chosen.as_ref().is_none_or(|name| name == variant.name))
}

/// Builds the programs, leaving out those that do not compile, and runs the comparisons. Returns what was left out.
fn check(package: &Package, seeds: &[u64]) -> BTreeMap<(u64, &'static str), String> {
    let mut refused = BTreeMap::new();
    for &seed in seeds {
        let (functions, body) = generator::program(seed);
        let functions = format!("{} {functions}", Disguise::new(seed).imports());
        for variant in variants() {
            let program = Disguise::new(seed).apply(&(variant.wrap)(&functions, &body));
            package.write(&format!("src/{}_{seed}.rs", variant.name), &format!("use crate::*; {program}"));
        }
    }
    loop {
        let mut main = format!("{}\n", include_str!("harness.rs"));
        main.extend(seeds.iter().map(|&seed| Disguise::new(seed).definitions()));
        let mut calls = String::new();
        for (&seed, Variant { name, .. }) in
            seeds.iter().flat_map(|seed| variants().map(move |variant| (seed, variant)))
        {
            if !refused.contains_key(&(seed, "plain")) && !refused.contains_key(&(seed, *name)) {
                writeln!(main, "mod {name}_{seed};").unwrap();
                writeln!(calls, "attempt(|| {name}(\"{name}_{seed}\", plain_{seed}::run, {name}_{seed}::run)),")
                    .unwrap();
            }
        }
        package.write(
            "src/main.rs",
            &format!("{main}fn main() {{ assert!(![{calls}].contains(&false), \"some programs differ\"); }}"),
        );
        let output = package.cargo("run").output().unwrap();
        if output.status.success() {
            return refused;
        }
        let (errors, known) = (String::from_utf8_lossy(&output.stderr), refused.len());
        for error in errors.split("\nerror").filter(|_| errors.contains("could not compile")) {
            let names = seeds.iter().flat_map(|&seed| variants().map(move |variant| (seed, variant.name)));
            refused.extend(
                names
                    .filter(|(seed, name)| error.contains(&format!("src/{name}_{seed}.rs")))
                    .map(|key| (key, error.to_owned())),
            );
        }
        assert!(refused.len() > known, "in {}:\n{errors}", package.0.display());
    }
}

#[test]
fn random_programs_behave_as_plain_rust_does() {
    let (first, count) = (setting("RANDOM_SEED", 0), setting("RANDOM_PROGRAMS", 40));
    let package =
        Package::new(&format!("random{first}"), &std::env::var("RANDOM_EDITION").unwrap_or("2024".into()), "");
    let seeds: Vec<u64> = (first..first + count).collect();
    let refused: BTreeMap<_, _> = seeds.chunks(BATCH as usize).flat_map(|batch| check(&package, batch)).collect();
    let invalid: BTreeSet<u64> = refused.keys().filter(|(_, name)| *name == "plain").map(|&(seed, _)| seed).collect();
    let valid = seeds.len() - invalid.len();
    assert!(valid * 10 >= seeds.len() * 8, "only {valid} programs are valid Rust: {:?}", refused.values().next());
    for variant in variants().skip(1) {
        let errors: Vec<_> = refused
            .iter()
            .filter(|((seed, name), _)| *name == variant.name && !invalid.contains(seed))
            .map(|(_, error)| error.as_str())
            .collect();
        package.write(&format!("{}.errors", variant.name), &errors.join("\nerror"));
        println!("{}: {} of {valid} compile, and all of those agree", variant.name, valid - errors.len());
        assert!((valid - errors.len()) * 100 >= valid * variant.least_accepted, "{}: error{}", variant.name, errors[0]);
    }
}
