//! Drives the `memcached` example over TCP.

mod common;

use common::server::{Server, executable};
use common::stdout;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

const MIB: usize = 1 << 20;
/// Only so that a fault fails a test rather than hanging it.
const PATIENCE: Duration = Duration::from_secs(60);

const BAD_FORMAT: &str = "CLIENT_ERROR bad command line format\n";
const TOO_LARGE: &str = "SERVER_ERROR object too large for cache\n";
const TOO_LONG: &str = "CLIENT_ERROR line too long\n";

/// Requests and their replies, in order. Here and below, `\n` stands for `\r\n`.
const CONVERSATION: &[(&str, &str)] = &[
    ("get a\n", "END\n"),
    ("replace a 0 0 1\nx\nappend a 0 0 1\nx\nprepend a 0 0 1\nx\n", "NOT_STORED\nNOT_STORED\nNOT_STORED\n"),
    ("add a 1 0 1\nx\nadd a 2 0 1\ny\nget a\n", "STORED\nNOT_STORED\nVALUE a 1 1\nx\nEND\n"),
    ("replace a 4294967295 0 1\nb\n", "STORED\n"),
    ("append a 7 -1 1\nc\nprepend a 7 -1 1\na\n", "STORED\nSTORED\n"),
    ("set b 0 0 0\n\n", "STORED\n"),
    ("  get  a none b a \n", "VALUE a 4294967295 3\nabc\nVALUE b 0 0\n\nVALUE a 4294967295 3\nabc\nEND\n"),
    ("set c 0 0 10\nEND\nget a\ngat 100 c\n", "STORED\nVALUE c 0 10\nEND\nget a\nEND\n"),
    ("touch c 100\ntouch none 100\n", "TOUCHED\nNOT_FOUND\n"),
    ("delete c\ndelete c\ndelete b 0\ndelete noreply\n", "DELETED\nNOT_FOUND\nDELETED\nNOT_FOUND\n"),
    ("incr n 1\ndecr n 1\nset n 5 0 2\n99\n", "NOT_FOUND\nNOT_FOUND\nSTORED\n"),
    ("incr n 1\nget n\ndecr n 101\n", "100\nVALUE n 5 3\n100\nEND\n0\n"),
    ("incr n 18446744073709551615\nincr n 2\n", "18446744073709551615\n1\n"),
    ("incr a 1\n", "CLIENT_ERROR cannot increment or decrement non-numeric value\n"),
    ("incr n -1\n", "CLIENT_ERROR invalid numeric delta argument\n"),
    ("set q 0 0 1 noreply\n1\nadd q 0 0 1 noreply\n2\nreplace q 0 0 1 noreply\n3\n", ""),
    ("append q 0 0 1 noreply\n4\nprepend q 0 0 1 noreply\n5\ncas q 0 0 1 0 noreply\n6\n", ""),
    ("incr q 3 noreply\ndecr q 1 noreply\nincr q x noreply\ntouch q 0 noreply\nverbosity 1 noreply\n", ""),
    ("get q\ndelete q noreply\nget q\n", "VALUE q 0 3\n536\nEND\nEND\n"),
    ("\nGET a\nget\nset a 0 0\nnonsense noreply\nstats nonsense\n", "ERROR\nERROR\nERROR\nERROR\nERROR\nERROR\n"),
    ("set a x 0 1\n", BAD_FORMAT),
    ("set a 0 0 -1\n", BAD_FORMAT),
    ("set a 0 0 18446744073709551615\n", BAD_FORMAT),
    ("set a 0 0 1\nxyz\n", "CLIENT_ERROR bad data chunk\nERROR\n"),
    ("gat x a\n", "CLIENT_ERROR invalid exptime argument\n"),
    ("verbosity 1\nversion\n", "OK\nVERSION 1.6.0-cps\n"),
    ("flush_all\nget a n\nset a 0 0 1\nx\nflush_all noreply\nget a\n", "OK\nEND\nSTORED\nEND\n"),
];

fn start(options: &[&str]) -> Server {
    Server::start("memcached", &[&["--port", "0"], options].concat())
}

fn crlf(text: &str) -> String {
    text.replace('\n', "\r\n")
}

fn set(key: &str, length: usize) -> String {
    format!("set {key} 0 0 {length}\n{}\n", "x".repeat(length))
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn new(server: &Server) -> Self {
        let stream = TcpStream::connect(server.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    fn send_raw(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    fn send(&mut self, request: &str) {
        self.send_raw(crlf(request).as_bytes());
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.strip_suffix("\r\n").expect("a whole line comes").to_owned()
    }

    #[track_caller]
    fn expect(&mut self, reply: &str) {
        for line in reply.lines() {
            assert_eq!(self.line(), line);
        }
    }

    #[track_caller]
    fn check(&mut self, request: &str, reply: &str) {
        self.send(request);
        self.expect(reply);
    }

    /// The lines of a reply, before its `END`.
    fn list(&mut self, request: &str) -> Vec<String> {
        self.send(request);
        std::iter::repeat_with(|| self.line()).take_while(|line| line != "END").collect()
    }

    fn has(&mut self, key: &str) -> bool {
        !self.list(&format!("get {key}\n")).is_empty()
    }

    fn cas(&mut self, request: &str) -> u64 {
        self.list(request)[0].split(' ').nth(4).unwrap().parse().unwrap()
    }

    fn stat(&mut self, name: &str) -> usize {
        let prefix = format!("STAT {name} ");
        self.list("stats\n").iter().find_map(|line| line.strip_prefix(&prefix)).unwrap().parse().unwrap()
    }

    /// All that comes before the server closes the connection.
    fn rest(mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        self.0.read_to_end(&mut rest).unwrap();
        rest
    }
}

#[test]
fn commands_get_their_replies() {
    let server = start(&[]);
    assert_eq!(server.address.ip(), Ipv4Addr::LOCALHOST);
    let mut client = Client::new(&server);
    CONVERSATION.iter().for_each(|(request, reply)| client.check(request, reply));
    client.send("quit\n");
    assert_eq!(client.rest(), b"");
}

#[test]
fn requests_may_be_pipelined_and_split_at_any_byte() {
    let server = start(&[]);
    let (requests, replies): (String, String) = CONVERSATION.iter().copied().unzip();
    let requests = crlf(&requests);
    let (mut client, mut other) = (Client::new(&server), Client::new(&server));
    let halves = (0..requests.len()).map(|at| <[_; 2]>::from(requests.as_bytes().split_at(at)).to_vec());
    for pieces in halves.chain([requests.as_bytes().chunks(1).collect()]) {
        for piece in pieces {
            client.send_raw(piece);
            // The server takes clients in turn, so this has it read the piece before the next is sent.
            other.check("verbosity 0\n", "OK\n");
        }
        client.expect(&replies);
    }
}

#[test]
fn a_line_may_end_in_a_bare_newline_but_data_may_not() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    client.send_raw(b"set \x10\xff 0 0 3\n\0\xff\n\r\nget \x10\xff\nset a 0 0 1\nx\n\nquit\nversion\n");
    assert_eq!(client.rest(), b"STORED\r\nVALUE \x10\xff 0 3\r\n\0\xff\n\r\nEND\r\nCLIENT_ERROR bad data chunk\r\n");
}

#[test]
fn a_client_that_stops_sending_gets_its_replies_and_stores_no_half_value() {
    let server = start(&[]);
    for unfinished in ["", "get", "set b 0 0 5\nxx", "set b 0 0 5000000 noreply\nxx"] {
        let mut client = Client::new(&server);
        client.send(&(set("a", 1) + unfinished));
        client.0.get_ref().shutdown(Shutdown::Write).unwrap();
        assert_eq!(client.rest(), b"STORED\r\n");
    }
    assert!(!Client::new(&server).has("b"));
}

#[test]
fn an_http_request_closes_the_connection_before_its_body_is_read() {
    let server = start(&[]);
    // The longer paths put the line's limit before, in and after its last word.
    for length in [0, 2000].into_iter().chain(2030..2050).chain(4080..4100).chain([100_000]) {
        let mut client = Client::new(&server);
        let line = format!("POST /{} HTTP/1.1", "x".repeat(length));
        client.send(&format!("get a\n{line}\nHost: localhost\n\n{}", set("a", 1)));
        let error = if line.len() > 2048 { TOO_LONG } else { "" };
        assert_eq!(client.rest(), crlf(&format!("END\n{error}")).as_bytes(), "{length}");
    }
    let mut client = Client::new(&server);
    client.check("get a HTTP/1.1\nincr HTTP/1.1\nPOST HTTP/1.1 x\nPOST / http/1.1\n", "END\nERROR\nERROR\nERROR\n");
}

#[test]
fn input_after_quit_costs_the_client_no_reply() {
    let server = start(&[]);
    let (mut client, mut other) = (Client::new(&server), Client::new(&server));
    // The reply fits in the server's send buffer, but not in the client's receive buffer.
    other.check(&set("a", 300_000), "STORED\n");
    client.send("get a\nquit\n");
    let start = Instant::now();
    // Where the send buffer is smaller, the server cannot get as far as `quit` until the client reads.
    wait_until(|| other.stat("curr_connections") == 1 || start.elapsed() > Duration::from_secs(2));
    client.send("version\n");
    assert!(client.rest().ends_with(b"x\r\nEND\r\n"));
}

#[test]
fn cas_sees_every_change_but_a_touch() {
    let server = start(&[]);
    let (mut client, mut other) = (Client::new(&server), Client::new(&server));
    client.check("cas a 0 0 1 1\n1\nset a 0 0 1\n1\n", "NOT_FOUND\nSTORED\n");
    for (change, reply) in [("set a 0 0 1\n1\n", "STORED"), ("append a 0 0 1\n1\n", "STORED"), ("incr a 1\n", "12")] {
        let unique = client.cas("gets a\n");
        other.check(change, reply);
        client.check(&format!("cas a 0 0 1 {unique}\nx\n"), "EXISTS\n");
    }
    let unique = client.cas("gats 100 a\n");
    other.check("touch a 200\n", "TOUCHED\n");
    client.check(&format!("cas a 3 0 1 {unique}\nx\nget a\n"), "STORED\nVALUE a 3 1\nx\nEND\n");
}

#[test]
fn exptime_is_relative_absolute_or_negative() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let kept = [0, 1000, 2_592_000, now + 1000, i64::MAX].map(|exptime| (exptime, true));
    let gone = [-1, i64::MIN, 2_592_001, now - 1].map(|exptime| (exptime, false));
    for (exptime, is_kept) in kept.into_iter().chain(gone) {
        client.check(&format!("set a 0 {exptime} 1\nx\n"), "STORED\n");
        client.check(&format!("{}touch b {exptime}\n", set("b", 1)), "STORED\nTOUCHED\n");
        client.check(&format!("{}gat {exptime} c\n", set("c", 1)), "STORED\nVALUE c 0 1\nx\nEND\n");
        assert_eq!(["a", "b", "c"].map(|key| client.has(key)), [is_kept; 3], "exptime {exptime}");
    }
}

#[test]
fn items_expire() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    let soon = UNIX_EPOCH.elapsed().unwrap().as_secs() + 2;
    client.check("set saved 0 2 1\nx\ntouch saved 0\n", "STORED\nTOUCHED\n");
    client.check("set relative 0 2 1\n1\nincr relative 1\nappend relative 0 0 1\n1\n", "STORED\n2\nSTORED\n");
    client.check(&format!("set absolute 0 {soon} 1\nx\n"), "STORED\n");
    wait_until(|| !client.has("relative absolute"));
    assert!(client.has("saved"));
    assert_eq!(client.stat("curr_items"), 1);
}

#[test]
fn a_delayed_flush_drops_what_is_stored_until_then() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    client.check(&format!("{}flush_all 1000\n", set("before", 1)), "STORED\nOK\n");
    assert!(client.has("before"));
    client.check(&format!("flush_all 2\n{}", set("during", 1)), "OK\nSTORED\n");
    wait_until(|| !client.has("before"));
    client.check(&set("after", 1), "STORED\n");
    assert_eq!(["during", "after"].map(|key| client.has(key)), [false, true]);
}

#[test]
fn the_least_recently_used_is_evicted() {
    let server = start(&["--memory", "1"]);
    let mut client = Client::new(&server);
    ["a", "b", "c"].iter().for_each(|key| client.check(&set(key, 300_000), "STORED\n"));
    assert!(client.has("a"));
    client.check(&set("d", 300_000), "STORED\n");
    client.check(&set("e", MIB), "SERVER_ERROR out of memory storing object\n");
    assert_eq!(["a", "b", "c", "d", "e"].map(|key| client.has(key)), [true, false, true, true, false]);
    assert_eq!(client.stat("evictions"), 1);
    client.check("delete a\ndelete c\ndelete d\n", "DELETED\nDELETED\nDELETED\n");
    assert_eq!(client.stat("bytes"), 0);
}

#[test]
fn stats_count() {
    let server = start(&["--memory", "3"]);
    let mut client = Client::new(&server);
    client.check("set a 0 0 1\nx\nget a b c\n", "STORED\nVALUE a 0 1\nx\nEND\n");
    let names = ["cmd_set", "cmd_get", "get_hits", "get_misses", "curr_items", "curr_connections", "limit_maxbytes"];
    assert_eq!(names.map(|name| client.stat(name)), [1, 3, 1, 2, 1, 1, 3 * MIB]);
    client.check("stats reset\n", "RESET\n");
    assert_eq!(names.map(|name| client.stat(name)), [0, 0, 0, 0, 1, 1, 3 * MIB]);
}

#[test]
fn gat_counts_as_a_touch() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    client.check(&(set("a", 1) + "touch a 0\ntouch b 0\n"), "STORED\nTOUCHED\nNOT_FOUND\n");
    client.list("gat 0 a b c\n");
    client.list("gats 0 a b\n");
    let names = ["cmd_touch", "touch_hits", "touch_misses", "cmd_get", "get_hits", "get_misses"];
    assert_eq!(names.map(|name| client.stat(name)), [7, 3, 4, 0, 0, 0]);
    client.check("stats reset\n", "RESET\n");
    assert_eq!(names.map(|name| client.stat(name)), [0; 6]);
}

#[test]
fn keys_have_a_limit() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    let (longest, key) = ("k".repeat(250), "k".repeat(251));
    client.check(&set(&longest, 1), "STORED\n");
    for request in [format!("get {longest} {key}\n"), format!("delete {key}\n"), format!("incr {key} 1\n")] {
        client.check(&request, BAD_FORMAT);
    }
    // As in memcached, the data after a malformed line is taken for a command.
    client.check(&set(&key, 1), &format!("{BAD_FORMAT}ERROR\n"));
    assert!(client.has(&longest));
}

#[test]
fn values_have_a_limit() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    client.check(&set("a", MIB), "STORED\n");
    client.check("append a 0 0 1\nx\n", "NOT_STORED\n");
    client.check(&set("a", MIB + 1).replace("set", "replace"), TOO_LARGE);
    assert_eq!(client.list("get a\n")[1].len(), MIB);
    client.check(&format!("set a 0 0 {}\n", MIB + 1), TOO_LARGE);
    client.check(&format!("{}\nget a\n", "x".repeat(MIB + 1)), "END\n");
}

#[test]
fn lines_have_a_limit_and_a_get_has_a_larger_one() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    let padded =
        |start: &str, end: &str, length| format!("{start}{}{end}\n", " ".repeat(length - start.len() - end.len()));
    client.check(&padded("verbosity", "0", 2048), "OK\n");
    client.check(&padded("verbosity", "0", 2049), TOO_LONG);
    client.check(&set("key", 1), "STORED\n");
    for length in [2048, 2049, 2050, 2051, MIB] {
        client.check(&padded("get", "key", length), "VALUE key 0 1\nx\nEND\n");
    }
    client.check(&padded("get", "key", MIB + 1), TOO_LONG);
    let keys: String = (0..4000).map(|n| format!("{n:0250} ")).collect();
    client.check(&format!("gat 0 {keys}key\n"), "VALUE key 0 1\nx\nEND\n");
}

#[test]
fn a_port_in_use_is_an_error() {
    let server = start(&[]);
    let port = server.address.port().to_string();
    let output = Command::new(executable("memcached")).args(["--port", &port]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.starts_with(b"error: cannot listen on 127.0.0.1:"));
}

#[test]
#[ignore = "needs libmemcached-tools"]
fn memccapable_passes() {
    let server = start(&[]);
    let port = server.address.port().to_string();
    let report = stdout(Command::new("memccapable").args(["-a", "-h", "127.0.0.1", "-p", &port]));
    assert!(report.contains("All tests passed"), "{report}");
}

/// These look at the server through `/proc`.
#[cfg(target_os = "linux")]
mod resources {
    use super::*;

    /// A number from the server's `status`.
    fn status(server: &Server, name: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.process_id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Counts address space, which shows an allocation that is never touched.
    #[track_caller]
    fn check_growth(server: &Server, limit: usize, work: impl FnOnce()) {
        let before = status(server, "VmPeak:");
        work();
        let growth = (status(server, "VmPeak:") - before) << 10;
        assert!(growth < limit, "it grew by {growth} bytes");
    }

    #[test]
    fn tiny_items_are_bounded() {
        let server = start(&["--memory", "4"]);
        let mut client = Client::new(&server);
        check_growth(&server, 6 * MIB, || {
            client.send(&(0..200_000).map(|n| format!("set {n} 0 0 0 noreply\n\n")).collect::<String>());
            assert_eq!(["0", "199999"].map(|key| client.has(key)), [false, true]);
        });
    }

    #[test]
    fn what_is_too_large_is_not_kept() {
        let server = start(&[]);
        let mut client = Client::new(&server);
        check_growth(&server, MIB, || {
            client.check(&set("a", 16 * MIB), TOO_LARGE);
            client.check(&set(&"k".repeat(16 * MIB), 1), &format!("{TOO_LONG}ERROR\n"));
        });
    }

    #[test]
    fn a_declared_length_allocates_nothing() {
        let server = start(&[]);
        check_growth(&server, MIB, || {
            let mut clients: Vec<_> = (0..50).map(|_| Client::new(&server)).collect();
            // The first reply is sent when the server waits for the data.
            clients.iter_mut().for_each(|client| client.check(&format!("get a\nset a 0 0 {MIB}\nx"), "END\n"));
        });
    }

    #[test]
    fn a_client_that_never_reads_holds_up_nobody_and_takes_no_memory() {
        let server = start(&[]);
        let mut other = Client::new(&server);
        other.check(&(set("large", MIB) + &set("small", 100)), "STORED\nSTORED\n");
        check_growth(&server, 2 * MIB, || {
            for request in [format!("get{}\n", " large".repeat(1000)), "get small\n".repeat(1000)] {
                let mut stream = TcpStream::connect(server.address).unwrap();
                stream.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
                // This ends when the server has stopped reading.
                wait_until(|| (0..100).any(|_| stream.write_all(request.as_bytes()).is_err()));
                assert!(other.has("small"));
                assert_eq!(other.stat("curr_connections"), 2);
                drop(stream);
                wait_until(|| other.stat("curr_connections") == 1);
            }
        });
    }

    #[test]
    fn clients_wait_while_file_descriptors_are_short() {
        let script = r#"ulimit -n 16 && exec "$0" --port 0"#;
        let server = Server::spawn(Command::new("sh").args(["-c", script]).arg(executable("memcached")));
        let mut clients: Vec<_> = (0..40).map(|_| Client::new(&server)).collect();
        assert!(clients[0].stat("curr_connections") < 16);
        // A loop that spun would never go to sleep.
        let sleeps = status(&server, "voluntary_ctxt_switches:");
        wait_until(|| status(&server, "voluntary_ctxt_switches:") > sleeps + 5);
        // Each that closes lets another in.
        clients.into_iter().for_each(|mut client| client.check("get a\n", "END\n"));
    }
}
