//! The questions, the answers that they take, and branching.

use crate::site::Site;
use std::collections::HashSet;
use std::sync::Barrier;
use std::thread;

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
fn the_question_states_the_limit() {
    Site::start(&[]).get("/").answer("Ada").shows("How many tickets? (1 to 8)</h1>");
}

#[test]
fn changing_the_tickets_keeps_the_answers() {
    let site = Site::start(&[]);
    let tab = site.get("/").answers(&["Ada", "3", "Bob", "Cy", "Di", "no"]).shows(r#"value="3""#);
    let tab = tab.answer("1").shows(r#"value="Bob""#).answers(&["Ed", "no"]).shows(r#"value="1""#);
    let path = tab.answer("4").shows(r#"value="Ed""#).path;
    let site = site.restart(&[]);
    let tab = site.get(&path).shows(r#"value="Ed""#).answer("Ed").shows(r#"value="Cy""#);
    let tab = tab.answer(" ").shows(r#"value=" ""#).answer("Cy").shows(r#"value="Di""#);
    tab.answer("Di").shows(r#"value="""#).answers(&["Flo", "yes"]).is_receipt("Ada", &["Ed", "Cy", "Di", "Flo"]);
}

#[test]
fn a_name_needs_something_visible() {
    let site = Site::start(&[]);
    let (buyer, guest) = (site.get("/"), site.get("/").answers(&["Ada", "1"]));
    let blanks =
        "\0 \u{7f} \u{ad} \u{301} \u{200b}\u{a0}\u{200d} \u{202e} \u{2800} \u{3164} \u{fe0f} \u{feff} \u{e0041}";
    for name in blanks.split(' ').chain([blanks]) {
        buyer.answer(name).shows("at least one visible character");
        guest.answer(name).shows("at least one visible character");
    }
    for name in ["-", "7", "👩\u{200d}🚀", "نامه\u{200c}ها", "e\u{301}"] {
        buyer.answer(name).shows("How many tickets?");
    }
}
