//! The command line.

use crate::site::{Disk, PROGRAM, Site};
use std::net::Ipv4Addr;
use std::process::Command;

#[test]
fn it_listens_on_loopback() {
    assert_eq!(Site::start(&[]).server.address.ip(), Ipv4Addr::LOCALHOST);
}

#[test]
fn bad_arguments_are_explained() {
    let site = Site::start(&["--listen", "127.0.0.1"]);
    let taken = site.server.address.port().to_string();
    for (arguments, message) in [
        (["--port", "65536"], "invalid value '65536' for '--port"),
        (["--listen", "nowhere"], "invalid value 'nowhere' for '--listen"),
        (["--lifetime", "0"], "invalid value '0' for '--lifetime"),
        (["--lifetime", "99999999999"], "invalid value '99999999999' for '--lifetime"),
        (["--capacity", "0"], "invalid value '0' for '--capacity"),
        (["--database", ""], "a value is required for '--database"),
        (["--port", &taken], "cannot listen on 127.0.0.1:"),
    ] {
        let output = Command::new(&*PROGRAM).current_dir(site.disk.0.path()).args(arguments).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(message), "{arguments:?} gave {errors}");
    }
}

#[test]
fn the_default_database_survives_a_restart_and_so_does_any_that_is_named() {
    for (options, file) in [(&[][..], "web_flow.sqlite"), (&["--database", ":memory:"], ":memory:")] {
        let disk = Disk::new();
        let start = || disk.spawn(Command::new(&*PROGRAM).args(["--port", "0"]).args(options));
        let path = start().get("/").answer("Ada").path;
        start().get(&path).shows("How many tickets?");
        assert!(disk.0.path().join(file).exists());
    }
}
