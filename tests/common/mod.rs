//! Builds and runs programs, for the tests that need a crate of their own.
#![allow(dead_code, reason = "each test crate uses a part")]

pub mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The workspace's folder.
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// For `cargo --config`: runs programs under valgrind, which fails on any error or leak.
pub const VALGRIND: &str = "target.'cfg(all())'.runner = \
    'valgrind --quiet --error-exitcode=1 --leak-check=full --errors-for-leak-kinds=definite,indirect'";

/// A number from the environment.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("it is a number"))
}

pub fn cargo(directory: impl AsRef<Path>) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(directory);
    cargo
}

/// What a command prints, if it succeeds.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().expect("the command starts");
    assert!(status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).expect("the output is text")
}

/// A package outside the workspace that depends on `cps-runtime`.
pub struct Package(pub PathBuf);

impl Package {
    /// `manifest` goes at the end of `[dependencies]`.
    pub fn new(name: &str, edition: &str, manifest: &str) -> Self {
        let package = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        let runtime = Path::new(ROOT).join("cps-runtime");
        let head = format!(
            "[package]\nname = {name:?}\nedition = {edition:?}\n[workspace]\n[profile.dev]\ndebug = false\nincremental = false\n"
        );
        package
            .write("Cargo.toml", &format!("{head}[dependencies]\ncps-runtime = {{ path = {runtime:?} }}\n{manifest}"));
        fs::copy(Path::new(ROOT).join("Cargo.lock"), package.0.join("Cargo.lock"))
            .expect("the workspace has a lock file");
        package
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.0.join(file);
        fs::create_dir_all(path.parent().expect("it is in the package")).expect("the folder can be made");
        fs::write(path, text).expect("the file can be written");
    }

    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = cargo(&self.0);
        cargo
            .args([subcommand, "--quiet", "--offline"])
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("packages"));
        cargo
    }
}
