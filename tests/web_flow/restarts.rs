//! A page that was shown goes on after a kill, and in another process.

use crate::common::setting;
use crate::site::{Disk, Site, agent, receipt_number};
use fastrand::Rng;
use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;
use ureq::ResponseExt;

#[test]
fn every_kind_of_page_is_the_same_after_a_restart_and_still_branches() {
    let site = Site::start(&[]);
    let odd = "'); DROP TABLE pages;--\t\\n\0\r\nreturned\t\"李";
    let mut tabs = vec![site.get("/")];
    for answer in ["", odd, odd, "2", "Bob", odd, "no", "2", "Bob", odd, "yes"] {
        tabs.push(tabs.last().unwrap().answer(answer));
    }
    let pages: Vec<_> = tabs.into_iter().map(|tab| (tab.path, tab.html)).collect();
    let site = site.restart(&[]);
    pages.iter().for_each(|(path, html)| assert_eq!(&site.get(path).html, html));
    let (fork, escaped) = (site.get(&pages[5].0), &odd.replace('"', "&quot;"));
    fork.answers(&["Cy", "yes"]).is_receipt(escaped, &["Bob", "Cy"]);
    fork.answers(&[odd, "yes"]).is_receipt(escaped, &["Bob", escaped]);
}

#[test]
fn two_processes_that_start_together_serve_one_flow() {
    for _ in 0..5 {
        let disk = Disk::new();
        let start = || disk.serve(&[]);
        let sites = thread::scope(|scope| [scope.spawn(start), scope.spawn(start)].map(|site| site.join().unwrap()));
        let mut path = sites[0].get("/").path;
        for (turn, answer) in ["Ada", "nine", "2", "Bob"].into_iter().enumerate() {
            path = sites[(turn + 1) % 2].get(&path).answer(answer).path;
        }
        for (site, guest) in sites.iter().zip(["Cy", "Di"]) {
            site.get(&path).answers(&[guest, "yes"]).is_receipt("Ada", &["Bob", guest]);
        }
    }
}

#[test]
fn a_page_in_memory_is_resumed_and_only_another_is_replayed() {
    let site = Site::start(&[]);
    let tab = site.get("/").answer("Ada");
    site.disk.sql().execute("UPDATE pages SET journal = replace(journal, 'Ada', 'Eve')", []).unwrap();
    tab.answers(&["1", "Bob", "yes"]).is_receipt("Ada", &["Bob"]);
    site.disk.serve(&[]).get(&tab.path).is_refused(500);
    assert_eq!(site.disk.errors(), "error: cannot rebuild a page: step 2: the journal is corrupt\n");
}

#[derive(Clone)]
struct Shown {
    path: String,
    html: String,
}

/// Answers the latest page, or now and then an older one, until the server is gone.
fn browse(address: SocketAddr, mut history: Vec<Shown>, mut random: Rng, shown: &Sender<Shown>) -> Option<()> {
    let agent = agent();
    loop {
        let page = if random.u8(..5) == 0 { random.choice(&history) } else { history.last() };
        let response = match page.filter(|page| receipt_number(&page.html).is_none()) {
            None => agent.get(format!("http://{address}/")).call(),
            Some(Shown { path, html }) => {
                let answers = if html.contains("Is this right?") { ["yes", "yes", "no"] } else { ["1", "2", ""] };
                agent.post(format!("http://{address}{path}")).send_form([("answer", answers[random.usize(..3)])])
            }
        };
        let mut response = response.ok()?;
        let page =
            Shown { path: response.get_uri().path().to_owned(), html: response.body_mut().read_to_string().ok()? };
        assert_eq!(response.status(), 200, "{}", page.html);
        shown.send(page.clone()).unwrap();
        history.push(page);
    }
}

/// The seed picks the answers, and how many pages and microseconds pass before each kill.
#[test]
fn kills_at_random_points_lose_no_page_that_was_shown() {
    let mut random = Rng::with_seed(setting("KILL_SEED", 16));
    let (disk, mut pages) = (Disk::new(), Vec::new());
    for _ in 0..setting("KILLS", 20) {
        let (site, (sender, shown)) = (disk.serve(&[]), mpsc::channel());
        thread::scope(|scope| {
            for _ in 0..3 {
                let (address, history, random, sender) =
                    (site.server.address, pages.clone(), random.fork(), sender.clone());
                scope.spawn(move || browse(address, history, random, &sender));
            }
            drop(sender);
            for _ in 0..random.usize(1..30) {
                pages.push(shown.recv().expect("the server lives until it is killed"));
            }
            thread::sleep(Duration::from_micros(random.u64(..5000)));
            drop(site);
        });
        pages.extend(shown);
    }
    let site = disk.serve(&[]);
    pages.iter().for_each(|page| assert_eq!(site.get(&page.path).html, page.html));

    let receipts: BTreeSet<_> =
        pages.iter().filter_map(|page| Some((receipt_number(&page.html)?, &page.html))).collect();
    let numbers: BTreeSet<_> = receipts.iter().map(|(number, _)| number).collect();
    assert!(!receipts.is_empty() && numbers.len() == receipts.len(), "one number is on two orders: {receipts:?}");
    assert_eq!(disk.number("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    assert_eq!(disk.errors(), "");
}

#[test]
fn a_kill_while_the_database_is_being_made_leaves_it_usable() {
    let mut random = Rng::with_seed(setting("KILL_SEED", 16));
    for _ in 0..setting("KILLS", 20) {
        let disk = Disk::new();
        let mut server = disk.command().stdout(Stdio::null()).spawn().unwrap();
        while !disk.file().exists() {
            assert_eq!(server.try_wait().unwrap(), None);
            thread::sleep(Duration::from_micros(100));
        }
        thread::sleep(Duration::from_micros(random.u64(..8000)));
        server.kill().and_then(|()| server.wait()).unwrap();
        disk.serve(&[]).get("/").shows("What is your name?");
    }
}
