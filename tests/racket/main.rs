//! Random programs over the control operators, with Racket's `racket/control` as the oracle.
//!
//! `RANDOM_PROGRAMS` says how many to try, and `RANDOM_SEED` which to start from. They run under valgrind.

#[path = "../common/mod.rs"]
mod common;
mod generator;

use common::{Package, VALGRIND, setting, stdout};
use std::process::Command;

const BATCH: usize = 50;

fn check(package: &Package, seeds: &[u64]) {
    let (mut rust, mut racket) = (include_str!("harness.rs").to_owned(), include_str!("harness.rkt").to_owned());
    let mut calls = String::new();
    for seed in seeds {
        let program = generator::program(*seed);
        let head = "#[cps_runtime::cps] mod inner { use crate::*; use cps_runtime::*;";
        package.write(&format!("src/p{seed}.rs"), &format!("{head}\n{}\n}} pub use inner::run;", program.rust));
        rust += &format!("mod p{seed};\n");
        calls += &format!("trace({seed}, p{seed}::run);\n");
        racket += &format!("(trace {seed} (λ () {}))\n", program.racket);
    }
    package.write("src/main.rs", &format!("{rust}fn main() {{ {calls} }}"));
    package.write("main.rkt", &racket);
    let expected = stdout(Command::new("racket").arg(package.0.join("main.rkt")));
    let found = stdout(package.cargo("run").args(["--config", VALGRIND]));
    assert_eq!([found.lines().count(), expected.lines().count()], [seeds.len(); 2]);
    found.lines().zip(expected.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

#[test]
#[ignore = "needs racket and valgrind"]
fn random_programs_print_what_racket_prints() {
    let (first, count) = (setting("RANDOM_SEED", 0), setting("RANDOM_PROGRAMS", 50));
    let package = Package::new(&format!("racket{first}"), "2024", "");
    (first..first + count).collect::<Vec<_>>().chunks(BATCH).for_each(|batch| check(&package, batch));
}
