//! Compiles and runs batches of programs. Cargo builds the harness and the runtime once, and then `rustc` is called
//! directly.

use crate::common::{Package, stdout};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How the programs are built and run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    /// As cheaply as can be.
    Debug,
    /// Optimised, and run under valgrind.
    ReleaseWithPool,
    /// The same, but the runtime keeps its debug assertions. It then reuses no chunk, so valgrind sees each one freed.
    ReleaseWithoutPool,
}

pub struct Builder {
    pub package: Package,
    build: Build,
    /// For `rustc`.
    flags: Vec<String>,
}

impl Builder {
    pub fn new(name: &str, edition: &str, build: Build, optimises_macro: bool) -> Self {
        let (macro_level, runtime_level) = (2 * u8::from(optimises_macro), 3 * u8::from(build != Build::Debug));
        let has_assertions = build != Build::ReleaseWithPool;
        let profiles = format!(
            "[profile.dev.build-override]\nopt-level = {macro_level}\n\
             [profile.dev.package.cps-runtime]\nopt-level = {runtime_level}\ndebug-assertions = {has_assertions}\n"
        );
        let package = Package::new(name, edition, &profiles);
        package.write("src/lib.rs", include_str!("harness.rs"));
        let messages = stdout(package.cargo("build").arg("--message-format=json-render-diagnostics"));
        let library = |name: &str| -> PathBuf {
            let message = json(&messages).find(|message| message["target"]["name"] == name).expect("it is built");
            message["filenames"][0].as_str().expect("it is a path").into()
        };
        let (runtime, harness) = (library("cps_runtime"), library(name));
        let mut flags = vec![
            format!("--edition={edition}"),
            format!("-Copt-level={runtime_level}"),
            format!("-Ldependency={}", runtime.parent().expect("it is in a folder").display()),
            format!("--extern=cps_runtime={}", runtime.display()),
            format!("--extern=harness={}", harness.display()),
        ];
        if build == Build::Debug {
            flags.push("-Cstrip=symbols".into());
        }
        Self { package, build, flags }
    }

    /// Compiles the crate with this root, or returns its errors.
    pub fn compile(&self, main: &str) -> Result<(), Vec<String>> {
        self.package.write("batch/main.rs", main);
        let output = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
            .current_dir(&self.package.0)
            .args(["batch/main.rs", "-o", "batch/main", "--error-format=json", "--cap-lints=allow"])
            .args(["-Cdebug-assertions=off", "-Ccodegen-units=1", "-Cembed-bitcode=no"])
            .args(&self.flags)
            .output()
            .expect("rustc starts");
        if output.status.success() {
            return Ok(());
        }
        let messages = String::from_utf8_lossy(&output.stderr);
        let errors = json(&messages).filter(|message| message["level"] == "error");
        let errors: Vec<String> = errors.filter_map(|error| error["rendered"].as_str().map(String::from)).collect();
        assert!(!errors.is_empty(), "rustc failed in {}:\n{messages}", self.package.0.display());
        Err(errors)
    }

    /// Compares these programs of the last crate with their oracles, and returns what each one that fails has printed.
    /// Valgrind is slow to start, so a program gets a process of its own only if the batch fails.
    pub fn failures(&self, names: &[String]) -> BTreeMap<String, String> {
        let Err(reason) = self.run(names) else { return BTreeMap::new() };
        let alone = names.iter().filter_map(|name| Some((name.clone(), self.run(std::slice::from_ref(name)).err()?)));
        let mut failures: BTreeMap<_, _> = alone.collect();
        if failures.is_empty() {
            failures.insert(names[0].clone(), format!("only with the rest of its batch: {reason}"));
        }
        failures
    }

    fn run(&self, names: &[String]) -> Result<(), String> {
        let program = self.package.0.join("batch/main");
        let mut command = Command::new(if self.build == Build::Debug { &program } else { Path::new("valgrind") });
        if self.build != Build::Debug {
            command.args(["--quiet", "--error-exitcode=1", "--leak-check=full"]);
            command.arg("--errors-for-leak-kinds=definite,indirect").arg(&program);
        }
        let output = command.args(names).env("RUST_BACKTRACE", "0").output();
        let output = output.unwrap_or_else(|error| panic!("{:?} does not start: {error}", command.get_program()));
        match output.status.success() {
            true => Ok(()),
            false => Err(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr))),
        }
    }
}

fn json(lines: &str) -> impl Iterator<Item = Value> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok())
}
