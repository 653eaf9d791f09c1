//! Runs an example that is a server, for as long as a test needs it.

use super::{ROOT, cargo, stdout};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// Builds an example. To run it through cargo would, on some systems, put it out of the reach of a kill.
pub fn executable(example: &str) -> PathBuf {
    let messages =
        stdout(cargo(ROOT).args(["build", "--message-format=json-render-diagnostics", "--example", example]));
    let mut messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).expect("cargo prints JSON"));
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).expect("the example is a program")
}

/// A running example, which is killed on drop.
pub struct Server {
    pub address: SocketAddr,
    process: Process,
}

impl Server {
    /// Waits for the first line, `listening on ADDRESS:PORT`. The arguments should ask for a free port.
    pub fn start(example: &str, arguments: &[&str]) -> Self {
        Self::spawn(Command::new(executable(example)).args(arguments))
    }

    /// As `start`, for a command that is an example or replaces itself with one.
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).spawn();
        let mut process = Process(child.expect("the example starts"));
        let output = process.0.stdout.as_mut().expect("it is piped");
        let mut line = String::new();
        BufReader::new(output).read_line(&mut line).expect("the output is text");
        let address = line.trim_end().strip_prefix("listening on ").and_then(|address| address.parse().ok());
        Self { address: address.unwrap_or_else(|| panic!("{command:?} began with {line:?}")), process }
    }

    pub fn process_id(&self) -> u32 {
        self.process.0.id()
    }
}

/// Apart from `Server`, so that an example that never gives its address is killed too.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // A panic here would hide the one that failed the test.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
