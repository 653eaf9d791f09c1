//! Random programs, with plain `rustc` as the oracle.
//!
//! `RANDOM_PROGRAMS` says how many to try, `RANDOM_SEED` which to start from, `RANDOM_EDITION` in which edition,
//! and `RANDOM_VARIANT` lists the variants to try, with commas. `RANDOM_VALGRIND=1` builds them for release and runs them under
//! valgrind, with the runtime's pool of chunks and then without it. Each program that is refused or wrong is kept, with
//! the reason, in the folder that the test prints.

mod builder;
#[path = "../common/mod.rs"]
mod common;
mod disguise;
mod generator;
mod variants;

use builder::{Build, Builder};
use common::setting;
use disguise::Disguise;
use std::collections::BTreeMap;
use std::fmt::Write;
use variants::{VARIANTS, Variant};

/// From this many programs on, an optimised macro saves more time than it takes to build.
const WORTH_OPTIMISING: u64 = 1000;

/// How far a run may fall below a variant's floor, since in a small sample one refusal is several percent.
const REFUSALS_BY_CHANCE: usize = 2;

#[derive(Default)]
struct Tally {
    valid: usize,
    /// How many of the valid programs each variant compiles.
    accepted: BTreeMap<&'static str, usize>,
    wrong: Vec<String>,
}

/// The text of a program in each form, by the name of its module.
fn sources(seed: u64, variants: &[&Variant]) -> Vec<(String, String)> {
    let (functions, body) = generator::program(seed);
    let functions = format!("{} {functions}", Disguise::new(seed).imports());
    let rewritten = variants.iter().map(|variant| (variant.name, (variant.wrap)(&functions, &body)));
    let forms = rewritten.chain([("plain", variants::plain(&functions, &body))]);
    forms
        .map(|(name, text)| (format!("{name}_{seed}"), format!("use crate::*; {}", Disguise::new(seed).apply(&text))))
        .collect()
}

/// The root of a crate with these programs, which are in order of their seeds.
fn crate_root(cases: &[(u64, &Variant)]) -> String {
    let (mut modules, mut table) = (String::new(), String::new());
    for cases in cases.chunk_by(|a, b| a.0 == b.0) {
        let seed = cases[0].0;
        writeln!(modules, "{}mod plain_{seed};", Disguise::new(seed).definitions()).unwrap();
        for (_, Variant { name, .. }) in cases {
            writeln!(modules, "mod {name}_{seed};").unwrap();
            writeln!(table, "(\"{name}_{seed}\", {name}, plain_{seed}::run, {name}_{seed}::run),").unwrap();
        }
    }
    format!("use harness::*;\n{modules}fn main() {{ compare_named(&[\n{table}]) }}\n")
}

/// Builds a batch of programs, leaving out those that do not compile, and runs the comparisons.
fn check(builder: &Builder, seeds: &[u64], variants: &[&Variant], tally: &mut Tally) {
    let sources: BTreeMap<_, _> = seeds.iter().flat_map(|&seed| sources(seed, variants)).collect();
    for (name, text) in &sources {
        builder.package.write(&format!("batch/{name}.rs"), text);
    }
    let mut cases: Vec<_> = seeds.iter().flat_map(|&seed| variants.iter().map(move |&it| (seed, it))).collect();
    let mut refused = BTreeMap::<String, String>::new();
    let is_valid = |seed, refused: &BTreeMap<_, _>| !refused.contains_key(&format!("plain_{seed}"));
    while let Err(errors) = builder.compile(&crate_root(&cases)) {
        let known = refused.len();
        for error in &errors {
            for name in sources.keys().filter(|name| error.contains(&format!("batch/{name}.rs"))) {
                refused.entry(name.clone()).or_default().push_str(error);
            }
        }
        assert!(refused.len() > known, "in {}:\n{}", builder.package.0.display(), errors.concat());
        cases.retain(|(seed, it)| is_valid(*seed, &refused) && !refused.contains_key(&format!("{}_{seed}", it.name)));
    }
    tally.valid += seeds.iter().filter(|&&seed| is_valid(seed, &refused)).count();
    for (_, variant) in &cases {
        *tally.accepted.entry(variant.name).or_default() += 1;
    }

    let names: Vec<_> = cases.iter().map(|(seed, variant)| format!("{}_{seed}", variant.name)).collect();
    let mut wrong = builder.failures(&names);
    // A panic in the macro is no refusal.
    let (crashed, refused): (Vec<_>, Vec<_>) = refused.into_iter().partition(|(_, text)| text.contains(" panicked"));
    wrong.extend(crashed);
    let keep = |verdict: &str, name: &str, reason: &str| {
        builder.package.write(&format!("kept/{verdict}/{name}.rs"), &format!("{}\n/*\n{reason}*/\n", sources[name]));
    };
    for (name, errors) in refused {
        keep("refused", &name, &errors);
    }
    for (name, reason) in wrong {
        println!("{name} is wrong: {reason}");
        keep("wrong", &name, &reason);
        tally.wrong.push(name);
    }
    for name in sources.keys() {
        std::fs::remove_file(builder.package.0.join(format!("batch/{name}.rs"))).expect("it was written");
    }
}

#[test]
fn random_programs_behave_as_plain_rust_does() {
    let (first, count) = (setting("RANDOM_SEED", 0), setting("RANDOM_PROGRAMS", 40));
    let edition = std::env::var("RANDOM_EDITION").unwrap_or("2024".into());
    let chosen = std::env::var("RANDOM_VARIANT").ok();
    let variants: Vec<_> = VARIANTS
        .iter()
        .filter(|it| chosen.as_ref().is_none_or(|names| names.split(',').any(|name| name == it.name)))
        .collect();
    assert!(!variants.is_empty(), "RANDOM_VARIANT must be one of {:?}", VARIANTS.map(|variant| variant.name));
    let builds = match setting("RANDOM_VALGRIND", 0) {
        0 => &[Build::Debug][..],
        _ => &[Build::ReleaseWithPool, Build::ReleaseWithoutPool],
    };
    let seeds: Vec<u64> = (first..first + count).collect();
    let batch_size = variants.iter().map(|variant| variant.batch_size).min().expect("there is a variant");
    // Too many refusals fail the test only at its end, so that each build is still checked for wrong programs.
    let mut below_floor = Vec::new();
    for &build in builds {
        let builder = Builder::new(&format!("random{first}{build:?}"), &edition, build, count >= WORTH_OPTIMISING);
        let kept = builder.package.0.join("kept");
        if kept.exists() {
            std::fs::remove_dir_all(&kept).expect("the programs of an earlier run can be removed");
        }
        let mut tally = Tally::default();
        for batch in seeds.chunks(batch_size) {
            check(&builder, batch, &variants, &mut tally);
        }

        let Tally { valid, accepted, wrong } = tally;
        println!("{build:?}: {valid} of {count} are valid Rust, and {accepted:?} compile; see {}", kept.display());
        assert!(wrong.is_empty(), "these programs are wrong: {wrong:?}");
        assert!(valid * 10 >= seeds.len() * 8, "too few programs are valid Rust");
        for Variant { name, least_accepted, .. } in &variants {
            let compiled = accepted.get(name).unwrap_or(&0) + REFUSALS_BY_CHANCE;
            below_floor.extend((compiled * 100 < valid * least_accepted).then_some((build, name)));
        }
    }
    assert!(below_floor.is_empty(), "these refuse too many: {below_floor:?}");
}
