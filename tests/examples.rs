//! Each example prints the `.out` file beside it.

mod common;

use common::{ROOT, cargo, stdout};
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
