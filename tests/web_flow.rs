//! Drives the `web_flow` example over HTTP.

mod common;

use common::server::{Server, executable};
use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;
use ureq::http::Response;
use ureq::{Agent, Body, ResponseExt};

struct Site {
    server: Server,
    agent: Agent,
}

impl Site {
    fn start(options: &[&str]) -> Self {
        let server = Server::start("web_flow", &[&["--port", "0"], options].concat());
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        Self { server, agent: config.timeout_global(Some(Duration::from_secs(30))).build().into() }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address)
    }

    fn get(&self, path: &str) -> Tab<'_> {
        self.tab(self.agent.get(self.url(path)).call().unwrap())
    }

    fn tab(&self, mut response: Response<Body>) -> Tab<'_> {
        let (status, path) = (response.status().as_u16(), response.get_uri().path().to_owned());
        Tab { site: self, status, path, html: response.body_mut().read_to_string().unwrap() }
    }
}

/// Where a browser would be, after any redirect.
#[derive(Clone)]
struct Tab<'a> {
    site: &'a Site,
    status: u16,
    path: String,
    html: String,
}

impl Tab<'_> {
    fn post(&self, field: &str, value: &str) -> Self {
        self.site.tab(self.site.agent.post(self.site.url(&self.path)).send_form([(field, value)]).unwrap())
    }

    fn answer(&self, answer: &str) -> Self {
        self.post("answer", answer)
    }

    fn answers(&self, answers: &[&str]) -> Self {
        answers.iter().fold(self.clone(), |tab, answer| tab.answer(answer))
    }

    fn reload(&self) -> Self {
        self.site.get(&self.path)
    }

    #[track_caller]
    fn shows(self, text: &str) -> Self {
        assert_eq!(self.status, 200, "{}", self.html);
        assert!(self.html.contains(text), "{text:?} is not in {}", self.html);
        self
    }

    #[track_caller]
    fn is_receipt(&self, buyer: &str, guests: &[&str]) {
        let guests: String = guests.iter().map(|guest| format!("<li>{guest}</li>")).collect();
        self.clone().shows("Receipt").shows(&format!("ordered by {buyer}:</p><ol>{guests}</ol>"));
    }

    #[track_caller]
    fn is_refused(&self, status: u16) {
        assert_eq!(self.status, status, "{}", self.html);
        assert!(self.html.contains(r#"<a href="/">Start again</a>"#), "{}", self.html);
    }
}

#[test]
fn the_whole_flow() {
    let site = Site::start(&[]);
    let tab = site.get("/").shows("What is your name?");
    let tab = tab.answer(" Ada ").shows("How many tickets?");
    let tab = tab.answer("2").shows("guest 1 of 2");
    let tab = tab.answer("Bob").shows("guest 2 of 2");
    let tab = tab.answer("Cy").shows("Is this right?").answer("yes");
    tab.is_receipt("Ada", &["Bob", "Cy"]);
    tab.reload().is_receipt("Ada", &["Bob", "Cy"]);
    tab.answer("yes").is_refused(409);
}

#[test]
fn declining_asks_for_the_tickets_again() {
    let site = Site::start(&[]);
    let tab = site.get("/").answers(&["Ada", "2", "Bob", "Cy", "no"]).shows("How many tickets?");
    tab.answers(&["1", "Di", "yes"]).is_receipt("Ada", &["Di"]);
}

#[test]
fn a_post_redirects_to_a_new_page() {
    let site = Site::start(&[]);
    let first = site.get("/");
    let request = site.agent.post(site.url(&first.path)).config().max_redirects(0).build();
    let response = request.send_form([("answer", "Ada")]).unwrap();
    assert_eq!(response.status(), 303);
    site.get(response.headers()["location"].to_str().unwrap()).shows("How many tickets?");
    assert_eq!(first.reload().html, first.html);
}

#[test]
fn an_old_page_branches() {
    let site = Site::start(&[]);
    let fork = site.get("/").answers(&["Ada", "3", "Bob"]);
    fork.answers(&["Cy", "Di", "yes"]).is_receipt("Ada", &["Bob", "Cy", "Di"]);
    let (left, right) = (fork.answer("Ed"), fork.answer("Flo"));
    right.answers(&["Gus", "yes"]).is_receipt("Ada", &["Bob", "Flo", "Gus"]);
    left.answers(&["Hal", "yes"]).is_receipt("Ada", &["Bob", "Ed", "Hal"]);
}

#[test]
fn a_bad_answer_is_asked_for_again() {
    let site = Site::start(&[]);
    let mut tab = site.get("/");
    for name in ["", "  ", &"x".repeat(101)] {
        tab = tab.answer(name).shows("Enter a name of 1 to 100 characters.");
    }
    tab = tab.answer("Ada");
    for count in ["", "0", "9", "-1", "1.5", "two", "99999999999999999999999"] {
        tab = tab.answer(count).shows("Enter a number from 1 to 8.").shows(&format!(r#"value="{count}""#));
    }
    tab.answer("8").shows("guest 1 of 8");
}

#[test]
fn text_is_escaped() {
    let site = Site::start(&[]);
    let (text, escaped) = (r#""><b>&amp;"#, "&quot;&gt;&lt;b&gt;&amp;amp;");
    let tab = site.get("/").answers(&[text, text]).shows(&format!(r#"value="{escaped}""#));
    tab.answers(&["1", text, "yes"]).is_receipt(escaped, &[escaped]);
}

#[test]
fn names_need_not_be_ascii() {
    let site = Site::start(&[]);
    let longest = "𠮷".repeat(100);
    site.get("/").answers(&["Zoë + 李", "1", &longest, "yes"]).is_receipt("Zoë + 李", &[&longest]);
}

#[test]
fn unknown_pages_offer_a_new_start() {
    let site = Site::start(&[]);
    for path in [&format!("/page/{}", "0".repeat(32)), "/page/short", "/page/%FF", "/page/", "/elsewhere"] {
        let tab = site.get(path);
        tab.is_refused(404);
        tab.answer("Ada").is_refused(404);
    }
}

#[test]
fn pages_expire() {
    let site = Site::start(&["--lifetime", "2"]);
    let tab = site.get("/").shows("What is your name?");
    thread::sleep(Duration::from_millis(2100));
    tab.reload().is_refused(404);
    tab.answer("Ada").is_refused(404);
    site.get("/").shows("What is your name?");
}

#[test]
fn a_full_store_drops_the_page_least_recently_used() {
    let site = Site::start(&["--capacity", "3"]);
    let [first, second, third] = [(); 3].map(|()| site.get("/"));
    first.reload();
    let fourth = site.get("/");
    assert_eq!([first, second, third, fourth].map(|tab| tab.reload().status), [200, 404, 200, 200]);
}

#[test]
fn a_page_outlives_those_before_it() {
    let site = Site::start(&["--capacity", "1"]);
    let first = site.get("/");
    first.answers(&["Ada", "2", "Bob", "Cy", "yes"]).is_receipt("Ada", &["Bob", "Cy"]);
    first.reload().is_refused(404);
}

#[test]
fn an_unreadable_body_leaves_the_page_usable() {
    let site = Site::start(&[]);
    let tab = site.get("/");
    tab.answer(&"x".repeat(5000)).is_refused(413);
    tab.post("other", "Ada").is_refused(422);
    site.tab(site.agent.post(site.url(&tab.path)).send("Ada").unwrap()).is_refused(415);
    tab.answer("Ada").shows("How many tickets?");
}

#[test]
fn one_page_is_resumed_by_many_at_once() {
    const CLIENTS: usize = 16;
    let site = Site::start(&[]);
    let fork = site.get("/").answers(&["Ada", "2", "Bob"]);
    let ready = Barrier::new(CLIENTS);
    let order = |client| {
        ready.wait();
        let guests = (0..10).map(|turn| format!("Guest {client}.{turn}"));
        Vec::from_iter(guests.map(|guest| {
            let receipt = fork.answers(&[&guest, "yes"]);
            receipt.is_receipt("Ada", &["Bob", &guest]);
            receipt.path
        }))
    };
    let paths: HashSet<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|client| scope.spawn(move || order(client))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(paths.len(), CLIENTS * 10);
}

#[test]
fn it_listens_on_loopback() {
    assert_eq!(Site::start(&[]).server.address.ip(), Ipv4Addr::LOCALHOST);
}

#[test]
fn bad_arguments_are_explained() {
    let site = Site::start(&["--listen", "127.0.0.1"]);
    let taken = site.server.address.port().to_string();
    let program = executable("web_flow");
    for (arguments, message) in [
        (["--port", "65536"], "invalid value '65536' for '--port"),
        (["--listen", "nowhere"], "invalid value 'nowhere' for '--listen"),
        (["--lifetime", "0"], "invalid value '0' for '--lifetime"),
        (["--lifetime", "99999999999"], "invalid value '99999999999' for '--lifetime"),
        (["--capacity", "0"], "invalid value '0' for '--capacity"),
        (["--port", &taken], "cannot listen on 127.0.0.1:"),
    ] {
        let output = Command::new(&program).args(arguments).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(message), "{arguments:?} gave {errors}");
    }
}
