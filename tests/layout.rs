//! The workspace's packages: the first run stays small, and no test is left out.

mod common;

use common::{ROOT, cargo, stdout};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;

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

/// Cargo finds tests by itself only in a package's `tests` folder, and this folder is the package.
#[test]
fn every_test_is_in_the_manifest() {
    for path in fs::read_dir(env!("CARGO_MANIFEST_DIR")).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|extension| extension == "rs") || path.join("main.rs").exists() {
            let entry = format!("{{ name = {:?},", path.file_stem().unwrap());
            assert!(include_str!("Cargo.toml").contains(&entry), "add {} to tests/Cargo.toml", path.display());
        }
    }
}
