//! Checks that need more than a Rust toolchain. `.ci/run` installs the tools and runs them with `--ignored`.

mod common;

use common::{Package, ROOT, cargo, stdout};
use std::fs;
use std::process::Command;

/// `EXPANSIONS=overwrite` records new ones.
#[test]
#[ignore = "needs cargo-expand"]
fn expansions_match_their_snapshots_and_compile() {
    let package = Package::new("expanded", "2024", "");
    for snapshot in fs::read_dir(format!("{ROOT}/tests/expand")).unwrap().map(|entry| entry.unwrap().path()) {
        let name = snapshot.file_stem().unwrap().to_str().unwrap();
        let expansion = stdout(cargo(ROOT).args(["expand", "--example", name]));
        let short = expansion.replace("::cps_runtime::__private::", "");
        if std::env::var_os("EXPANSIONS").is_some() {
            fs::write(&snapshot, &short).unwrap();
        }
        assert!(fs::read_to_string(&snapshot).unwrap() == short, "the expansion of {name} has changed");
        // The standard macros expand to unstable code.
        let features = "#![feature(print_internals, fmt_internals, liballoc_internals, hint_must_use, panic_internals, \
                        derive_clone_copy_internals, trivial_clone, derive_eq_internals, structural_match, coverage_attribute, \
                        core_intrinsics, fmt_helpers_for_derive, rustc_attrs)]";
        package.write("src/main.rs", &format!("{features}\n{expansion}\nextern crate alloc;"));
        stdout(package.cargo("check").env("RUSTC_BOOTSTRAP", "expanded"));
    }
}

/// Runs the README's program in a package that gets the runtime as `dependency` says.
fn run_first_example(name: &str, dependency: &str) {
    let package = Package::new(name, "2024", "");
    package.write(
        "Cargo.toml",
        &format!("[package]\nname = {name:?}\nedition = \"2024\"\n[workspace]\n[dependencies]\n{dependency}"),
    );
    package.write("src/main.rs", include_str!("../examples/dice.rs"));
    assert_eq!(stdout(cargo(&package.0).args(["run", "--quiet"])), include_str!("../examples/dice.out"));
}

#[test]
#[ignore = "needs git"]
fn a_project_works_from_a_git_url() {
    // The checkout may be shallow, or have changes, so its files go into a repository of their own.
    let repository = format!("{}/repository.git", env!("CARGO_TARGET_TMPDIR"));
    stdout(Command::new("git").args(["init", "--bare", &repository]));
    for step in [&["add", "--all"][..], &["commit", "--allow-empty", "--message=Test"]] {
        let settings = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "--git-dir",
            &repository,
            "--work-tree",
            ROOT,
        ];
        stdout(Command::new("git").current_dir(ROOT).args(settings).args(step));
    }
    run_first_example("from_git", &format!("cps-runtime = {{ git = \"file://{repository}\" }}"));
}

#[test]
#[ignore = "needs tar"]
fn a_project_works_from_the_packages() {
    let (folder, version) = (format!("{}/packaged", env!("CARGO_TARGET_TMPDIR")), "0.1.0");
    stdout(cargo(ROOT).args([
        "package",
        "--allow-dirty",
        "--no-verify",
        "-p",
        "cps-macro",
        "-p",
        "cps-runtime",
        "--target-dir",
        &folder,
    ]));
    let mut manifest = format!("cps-runtime = \"{version}\"\n[patch.crates-io]\n");
    for name in ["cps-macro", "cps-runtime"] {
        stdout(Command::new("tar").args(["xf", &format!("{folder}/package/{name}-{version}.crate"), "-C", &folder]));
        manifest += &format!("{name} = {{ path = \"{folder}/{name}-{version}\" }}\n");
    }
    run_first_example("from_packages", &manifest);
}
