//! Each example prints the `.out` file beside it.

mod common;

use common::{ROOT, cargo, stdout};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// These need arguments or a client.
const TESTED_APART: &[&str] = &["memcached", "web_flow", "workloads"];

fn run(example: &str, arguments: &[&str]) -> String {
    stdout(cargo(ROOT).args(["run", "--quiet", "--example", example, "--"]).args(arguments))
}

/// An example is a `.rs` file or a folder with a `main.rs`. One that its `Cargo.toml` does not list fails to run.
#[test]
fn examples_print_what_is_recorded() {
    let entries =
        ["examples", "examples/std"].iter().flat_map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    for source in paths.filter(|path| path.extension().is_some_and(|end| end == "rs") || path.join("main.rs").exists())
    {
        let name = source.file_stem().unwrap().to_str().unwrap();
        if !TESTED_APART.contains(&name) {
            assert_eq!(run(name, &[]), fs::read_to_string(source.with_extension("out")).unwrap(), "example {name}");
        }
    }
}

/// `cargo run --example dice` is the README's first command, and a newcomer waits for all that it compiles.
#[test]
fn the_first_run_compiles_at_most_25_crates() {
    // Cargo reports an artifact for each crate that the build needs, also if it is up to date.
    let messages = stdout(cargo(ROOT).args(["build", "--message-format=json", "--example", "dice"]));
    let messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let crates: BTreeSet<String> = messages
        .filter(|message| message["reason"] == "compiler-artifact")
        .map(|artifact| artifact["package_id"].to_string())
        .collect();
    assert!(crates.iter().any(|id| id.contains("cps-runtime")), "the runtime is not among {crates:#?}");
    assert!(crates.len() <= 25, "{} crates: {crates:#?}", crates.len());
}

#[test]
fn workloads_give_the_published_results() {
    let results = [
        ("countdown", "5", "0"),
        ("fibonacci_recursive", "5", "5"),
        ("product_early", "5", "0"),
        ("iterator", "5", "15"),
        ("nqueens", "5", "10"),
        ("generator", "5", "57"),
        ("tree_explore", "5", "946"),
        ("triples", "10", "779312"),
        ("parsing_dollars", "10", "55"),
        ("resume_nontail", "5", "37"),
        ("handler_sieve", "10", "17"),
        ("flat_generator", "5", "10"),
        ("round_robin", "5", "5000"),
        ("suspended", "5", "50"),
    ];
    for (name, input, output) in results {
        assert_eq!(run("workloads", &[name, input]).trim(), output, "workload {name}");
    }
}
