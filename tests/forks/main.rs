//! Random multi-shot programs that use `&mut`, with plain Rust under a real `fork` as the oracle.
//!
//! `FORKS_PROGRAMS` says how many to try and `FORKS_SEED` which to start from. `FORKS_RENAMED=0` leaves out the
//! variants with renamed methods, which take two thirds of the time. Each program that is refused or wrong is kept,
//! with the reason, in the folder that the test prints.
#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;
mod generator;
mod names;
mod places;

use common::{Package, setting, stdout};
use names::Naming;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const BATCH: usize = 100;

/// The least percentage of the valid programs that must compile. The rest may be refused, but never be wrong.
const LEAST_ACCEPTED: usize = 90;

/// From this many programs on, an optimised macro saves more time than it takes to build.
const WORTH_OPTIMISING: u64 = 5000;

/// Source text, or the reason for a refusal, by seed.
type BySeed = BTreeMap<u64, String>;

const IMPORTS: &str = "use crate::domain::*;\nuse std::collections::BTreeMap;\n";

fn plain(program: &str) -> String {
    format!("{IMPORTS}use crate::{{choose, fail}};\n{program}pub fn start() -> String {{ run() }}\n")
        .replace(['¶', '¤'], "")
}

/// One program in three has an attribute on each function, so that the macro sees no callee.
fn with_cps(program: &str, seed: u64) -> String {
    let start = "pub fn start() -> Node { cps_runtime::reset!(Node::Done(Some(run()¶))) }\n";
    if seed.is_multiple_of(3) {
        return format!("{IMPORTS}use crate::{{Node, choose, fail}};\n{program}{start}")
            .replace('¤', "#[cps_runtime::cps('static, Node, multi)]\n")
            .replace('¶', ".cps()");
    }
    let choose = "fn choose(n: usize) -> usize { shift!(|k: Cont<'static, usize, Node>| Node::Choice(n, k)) }\n";
    let fail = if program.contains("fail()") { "fn fail() -> ! { shift!(|_| Node::Done(None)) }\n" } else { "" };
    format!(
        "pub use case::start;\n#[cps_runtime::cps]\nmod case {{\n{IMPORTS}use crate::Node;\n\
         use cps_runtime::{{Cont, shift}};\n{choose}{fail}{program}{start}}}\n"
    )
    .replace(['¶', '¤'], "")
}

/// Calls `rustc` directly, on many programs at a time.
struct Builder {
    package: Package,
    runtime: PathBuf,
}

impl Builder {
    fn new(name: &str, optimises_macro: bool) -> Self {
        let profile = if optimises_macro { "[profile.dev.build-override]\nopt-level = 2\n" } else { "" };
        let package = Package::new(name, "2024", profile);
        package.write("src/lib.rs", "");
        let messages = stdout(package.cargo("build").arg("--message-format=json-render-diagnostics"));
        let runtime = json(&messages).find(|message| message["target"]["name"] == "cps_runtime");
        let runtime = runtime.expect("the runtime is built")["filenames"][0].as_str().expect("it is a path").into();
        Self { package, runtime }
    }

    fn rustc(&self) -> Output {
        let dependencies = self.runtime.parent().expect("it is in a folder");
        Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
            .current_dir(&self.package.0)
            .args(["batch/main.rs", "-o", "batch/main", "--edition=2024", "--error-format=json", "--cap-lints=allow"])
            .args(["-Cdebug-assertions=off", "-Ccodegen-units=1", "-Cembed-bitcode=no", "-Cstrip=symbols"])
            // No program should panic, and code for unwinding would take a third of the time.
            .arg("-Cpanic=abort")
            .arg(format!("-Ldependency={}", dependencies.display()))
            .arg(format!("--extern=cps_runtime={}", self.runtime.display()))
            .output()
            .expect("rustc starts")
    }

    /// Builds those programs that compile, and returns the errors of the others. A build with errors stops before
    /// code generation and names nearly every refused program, so it costs no more than a check would.
    fn build(&self, harness: &str, output: &str, naming: Naming, programs: &BySeed) -> BySeed {
        self.package.write("batch/domain.rs", &naming.apply(include_str!("harness/domain.rs"), 0));
        for (seed, program) in programs {
            self.package.write(&format!("batch/p{seed}.rs"), program);
        }
        let mut refused = BySeed::new();
        loop {
            let seeds: Vec<_> = programs.keys().filter(|seed| !refused.contains_key(seed)).collect();
            let modules: String = seeds.iter().map(|seed| format!("mod p{seed};\n")).collect();
            let arms: String = seeds.iter().map(|seed| format!("\"{seed}\" => p{seed}::start(),\n")).collect();
            let run = format!("fn run(seed: &str) -> {output} {{ match seed {{\n{arms}_ => unreachable!() }} }}");
            self.package.write("batch/main.rs", &format!("{harness}mod domain;\n{modules}{run}"));
            let Output { status, stderr, .. } = self.rustc();
            if status.success() {
                return refused;
            }
            let (messages, known) = (String::from_utf8_lossy(&stderr), refused.len());
            for error in json(&messages).filter(|message| message["level"] == "error") {
                let text = error["rendered"].as_str().unwrap_or_default();
                if let Some(seed) = seeds.iter().find(|seed| text.contains(&format!("batch/p{seed}.rs"))) {
                    refused.entry(**seed).or_default().push_str(text);
                }
            }
            assert!(refused.len() > known, "in {}:\n{messages}", self.package.0.display());
        }
    }

    /// What a program of the last build prints. It has a process of its own, so that a crash hides no other result.
    fn run(&self, seed: u64) -> Result<String, String> {
        let output = Command::new(self.package.0.join("batch/main")).arg(seed.to_string()).output().expect("it starts");
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into()),
            false => Err(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr))),
        }
    }

    fn keep(&self, verdict: &str, naming: Naming, seed: u64, program: &str, reason: &str) {
        self.package.write(&format!("kept/{verdict}/{naming:?}_{seed}.rs"), &format!("{program}/*\n{reason}*/\n"));
    }
}

fn json(lines: &str) -> impl Iterator<Item = Value> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// Describes the first branch that differs. `actual` lists the branches twice, once for each order.
fn compare(expected: &str, actual: &str) -> Result<(), String> {
    let mut actual = actual.lines();
    for order in ["depth", "breadth"] {
        for line in expected.lines() {
            let found = actual.next().unwrap_or("nothing");
            if found != line {
                return Err(format!("{order} first, expected {line} and found {found}\n"));
            }
        }
    }
    actual.next().map_or(Ok(()), |line| Err(format!("found the extra branch {line}\n")))
}

#[derive(Default)]
struct Tally {
    valid: usize,
    branches: usize,
    /// For each naming.
    refused: [BTreeSet<u64>; 3],
    wrong: Vec<String>,
}

fn check(builder: &Builder, seeds: &[u64], namings: &[Naming], tally: &mut Tally) {
    let mut programs: BySeed = seeds.iter().map(|&seed| (seed, generator::program(seed))).collect();
    let oracles = programs.iter().map(|(&seed, text)| (seed, Naming::Natural.apply(&plain(text), seed))).collect();
    for (seed, errors) in builder.build(include_str!("harness/fork.rs"), "String", Naming::Natural, &oracles) {
        builder.keep("invalid", Naming::Natural, seed, &oracles[&seed], &errors);
        programs.remove(&seed);
    }
    let run_oracle = |&seed| (seed, builder.run(seed).unwrap_or_else(|error| panic!("the oracle of {seed}: {error}")));
    let expected: BySeed = programs.keys().map(run_oracle).collect();
    tally.valid += expected.len();
    tally.branches += expected.values().map(|lines| lines.lines().count()).sum::<usize>();

    for &naming in namings {
        let sources = programs.iter().map(|(&seed, text)| (seed, naming.apply(&with_cps(text, seed), seed))).collect();
        let refused = builder.build(include_str!("harness/resume.rs"), "Node", naming, &sources);
        for (&seed, source) in &sources {
            let outcome = match refused.get(&seed) {
                Some(errors) if errors.contains(" panicked") => Err(errors.clone()),
                Some(errors) => {
                    builder.keep("refused", naming, seed, source, errors);
                    tally.refused[naming as usize].insert(seed);
                    continue;
                }
                None => builder.run(seed).and_then(|actual| compare(&expected[&seed], &actual)),
            };
            if let Err(reason) = outcome {
                builder.keep("wrong", naming, seed, source, &reason);
                tally.wrong.push(format!("seed {seed}, {naming:?} names: {reason}"));
            }
        }
    }
}

#[test]
fn resumptions_behave_as_forked_processes_do() {
    let (first, count) = (setting("FORKS_SEED", 0), setting("FORKS_PROGRAMS", 40));
    let namings = [Naming::Natural, Naming::Meaningless, Naming::Misleading];
    let namings = if setting("FORKS_RENAMED", 1) == 0 { &namings[..1] } else { &namings };
    let builder = Builder::new(&format!("forks{first}"), count >= WORTH_OPTIMISING);
    let kept = builder.package.0.join("kept");
    if kept.exists() {
        std::fs::remove_dir_all(&kept).expect("the programs of an earlier run can be removed");
    }
    let (seeds, mut tally): (Vec<_>, _) = ((first..first + count).collect(), Tally::default());
    for batch in seeds.chunks(BATCH) {
        check(&builder, batch, namings, &mut tally);
    }

    let Tally { valid, branches, refused, wrong } = tally;
    println!("{valid} of {count} programs are valid Rust, with {branches} branches; see {}", kept.display());
    for &naming in namings {
        let (own, natural) = (&refused[naming as usize], &refused[Naming::Natural as usize]);
        println!("{naming:?} names: {} compile", valid - own.len());
        if own != natural {
            println!("  refused only when renamed: {:?}; only when not: {:?}", own - natural, natural - own);
        }
    }
    assert!(wrong.is_empty(), "{} programs are wrong:\n{}", wrong.len(), wrong.concat());
    assert!(valid * 10 >= seeds.len() * 9, "too few programs are valid Rust");
    let accepted = valid - refused[Naming::Natural as usize].len();
    assert!(accepted * 100 >= valid * LEAST_ACCEPTED, "too few programs compile");
}
