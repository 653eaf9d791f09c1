//! Stored pages expire, and are bounded in number and in size. Orders are bounded in number.

use crate::site::Site;
use std::thread;
use std::time::{Duration, Instant};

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
fn expired_pages_leave_the_file_with_no_visitor() {
    let site = Site::start(&["--lifetime", "1"]);
    site.get("/");
    let start = Instant::now();
    while site.disk.number("SELECT count(*) FROM pages") > 0 {
        assert!(start.elapsed() < Duration::from_secs(30), "the page is still there");
        thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(site.disk.number("SELECT count(*) FROM counts"), 0, "the client's address is still there");
}

#[test]
fn a_stored_page_outlives_expired_ones_before_it() {
    let site = Site::start(&[]);
    let old = site.get("/").answers(&["Ada", "2"]).path;
    let new = site.get(&old).answer("Bob").path;
    site.disk.sql().execute("UPDATE pages SET expires = 1 WHERE journal NOT LIKE '%Bob%'", []).unwrap();
    site.get(&old).is_refused(404);
    let site = site.restart(&[]);
    site.get(&old).is_refused(404);
    site.get(&new).answers(&["Cy", "yes"]).is_receipt("Ada", &["Bob", "Cy"]);
    assert_eq!(site.disk.number("SELECT count(*) FROM pages"), 3);
}

#[test]
fn the_capacity_holds_across_processes_and_can_be_lowered() {
    let one = Site::start(&["--capacity", "10"]);
    let other = one.disk.serve(&["--capacity", "10"]);
    let first = one.get("/");
    (0..15).for_each(|_| drop(other.get("/")));
    assert_eq!(one.disk.number("SELECT count(*) FROM pages"), 10);
    first.reload().is_refused(404);
    other.restart(&["--capacity", "2"]).get("/").shows("What is your name?");
    assert_eq!(one.disk.number("SELECT count(*) FROM pages"), 2);
}

#[test]
fn a_long_chain_of_pages_does_not_make_them_larger() {
    let site = Site::start(&[]);
    let longest = || site.disk.number("SELECT max(length(journal)) FROM pages");
    let round = ["refused", "1", "", "Bob", "no"];
    let tab = site.get("/").answer("Ada").answers(&round.repeat(2));
    let before = longest();
    let tab = tab.answers(&round.repeat(30)).answers(&["refused"; 30]);
    assert_eq!(longest(), before);
    tab.answers(&["1", "Cy", "yes"]).is_receipt("Ada", &["Cy"]);
}

#[test]
fn a_flood_of_answers_or_of_first_pages_pushes_out_only_itself() {
    let site = Site::start(&["--capacity", "40"]);
    let early = site.get("/").answer("Ada");
    let late = early.answers(&["2", "Bob"]);
    let mut flood = site.get("/");
    (0..60).for_each(|_| flood = flood.answer(""));
    (0..60).for_each(|_| drop(site.get("/")));
    assert_eq!(site.disk.number("SELECT count(*) FROM pages"), 40);
    early.reload().shows("How many tickets?");
    late.answers(&["Cy", "yes"]).is_receipt("Ada", &["Bob", "Cy"]);
}

#[test]
fn a_flood_of_whole_visits_spares_other_addresses() {
    let site = Site::start(&["--capacity", "40"]);
    let first = site.get("/");
    let late = first.answers(&["Ada", "2", "Bob"]);
    assert_eq!(site.disk.sql().execute("UPDATE pages SET client = 'other' WHERE client = '127.0.0.1'", []), Ok(4));
    (0..50).for_each(|_| drop(site.get("/").answer("Eve")));
    first.reload().shows("What is your name?");
    late.answers(&["Cy", "yes"]).is_receipt("Ada", &["Bob", "Cy"]);
}

#[test]
fn where_no_client_has_more_than_its_share_the_oldest_page_goes() {
    let site = Site::start(&["--capacity", "20"]);
    let tabs: Vec<_> = (0..20).map(|_| site.get("/")).collect();
    site.disk.sql().execute("UPDATE pages SET client = CAST(rowid / 2 AS TEXT)", []).unwrap();
    site.get("/");
    assert_eq!([0, 1, 2].map(|at| tabs[at].reload().status), [404, 200, 200]);
    site.disk.has_right_counts();
}

#[test]
fn a_full_store_drops_the_page_that_the_rule_names() {
    /// The manual's rule for a capacity of 30, as passes over the whole table.
    const VICTIM: &str = "
        WITH greedy AS (
            SELECT client FROM pages GROUP BY client HAVING count(*) > 3 ORDER BY count(*) DESC, min(used) LIMIT 1),
        of_greedy AS (
            SELECT rowid AS page, min(used) AS oldest FROM pages WHERE client IN greedy GROUP BY first_page
            ORDER BY max(count(*), 3) DESC, oldest LIMIT 1)
        SELECT ifnull((SELECT used FROM pages, of_greedy WHERE pages.rowid = page), min(used)) FROM pages";
    let site = Site::start(&["--capacity", "30"]);
    let (mut sql, mut random) = (site.disk.sql(), fastrand::Rng::with_seed(16));
    for _ in 0..60 {
        let (clients, visits) = (random.u8(1..20), random.u8(1..8));
        let fill = sql.transaction().unwrap();
        fill.execute("DELETE FROM pages", []).unwrap();
        for used in 0..30 {
            let (client, first_page) = (random.u8(..clients).to_string(), random.u8(..visits).checked_sub(1));
            let insert = "INSERT INTO pages VALUES (randomblob(16), '', NULL, 1 << 62, ?, ?, ?)";
            fill.execute(insert, (used, client, first_page.map(|page| [page; 16]))).unwrap();
        }
        fill.commit().unwrap();
        let victim = site.disk.number(VICTIM);
        site.get("/").shows("What is your name?");
        assert_eq!(site.disk.number("SELECT sum(used) FROM pages WHERE used < 30"), (0..30).sum::<i64>() - victim);
        site.disk.has_right_counts();
    }
}

#[test]
fn orders_past_the_limit_are_refused_until_some_are_moved_out() {
    let site = Site::start(&["--max-orders", "2"]);
    let [first, second, third] = [(); 3].map(|()| site.get("/").answers(&["Ada", "1", "Bob"]));
    assert_eq!([&first, &second].map(|tab| tab.answer("yes").receipt_number()), [1, 2]);
    third.answer("yes").is_refused(503);
    assert!(site.disk.errors().contains("--max-orders 2"), "{}", site.disk.errors());
    assert_eq!(first.answer("yes").receipt_number(), 1);
    site.disk.sql().execute("DELETE FROM orders", []).unwrap();
    assert_eq!(third.answer("yes").receipt_number(), 3, "a receipt's number is never used again");
}
