//! One order has one receipt.

use crate::site::{Site, Tab};
use std::sync::Barrier;
use std::thread;

const ORDER: [&str; 3] = ["Ada", "1", "Bob"];

#[test]
fn confirming_again_gives_the_same_receipt_from_however_far_back() {
    let site = Site::start(&[]);
    let first = site.get("/");
    let confirm = first.answers(&ORDER);
    let receipts = [
        confirm.answer("yes"),
        confirm.answer("yes"),
        confirm.answers(&["no", "1", "Bob", "yes"]),
        first.answers(&ORDER).answer("yes"),
    ];
    assert_eq!(receipts.each_ref().map(Tab::receipt_number), [1; 4]);
    let path = confirm.path;
    let site = site.restart(&[]);
    assert_eq!(site.get(&path).answer("yes").receipt_number(), 1);
    assert_eq!(site.disk.number("SELECT count(*) FROM orders"), 1);
}

#[test]
fn other_names_or_a_new_visit_make_another_order() {
    let site = Site::start(&[]);
    let first = site.get("/");
    let orders = [(&first, ORDER), (&first, ["Ada", "1", "Cy"]), (&first, ["Di", "1", "Bob"]), (&site.get("/"), ORDER)];
    assert_eq!(orders.map(|(tab, answers)| tab.answers(&answers).answer("yes").receipt_number()), [1, 2, 3, 4]);
}

#[test]
fn an_order_is_remembered_when_its_receipt_page_has_gone() {
    let site = Site::start(&[]);
    let confirm = site.get("/").answers(&ORDER);
    let receipt = confirm.answer("yes");
    site.disk.sql().execute("DELETE FROM pages WHERE journal LIKE '%receipt number%'", []).unwrap();
    receipt.reload().is_refused(404);
    assert_eq!(confirm.answer("yes").receipt_number(), 1);
}

#[test]
fn many_clicks_at_once_in_two_processes_place_one_order() {
    const CLICKS: usize = 8;
    let one = Site::start(&[]);
    let other = one.disk.serve(&[]);
    for number in 1..=10 {
        let path = one.get("/").answers(&ORDER).path;
        let ready = &Barrier::new(CLICKS);
        thread::scope(|scope| {
            for site in [&one, &other].repeat(CLICKS / 2) {
                let tab = site.get(&path);
                scope.spawn(move || {
                    ready.wait();
                    assert_eq!(tab.answer("yes").receipt_number(), number);
                });
            }
        });
    }
}
