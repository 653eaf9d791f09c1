//! Search: gives each talk a slot and a room, so that no speaker or room is booked twice.

use cps_runtime::{cps, shifting};
use cps_std::search::{Chooser, Search, Var};

struct Talk {
    title: &'static str,
    speaker: &'static str,
    audience: u32,
}

const TALKS: [Talk; 4] = [
    Talk { title: "Prompts", speaker: "Ada", audience: 30 },
    Talk { title: "Frames", speaker: "Ben", audience: 25 },
    Talk { title: "Tags", speaker: "Ada", audience: 150 },
    Talk { title: "Winds", speaker: "Cy", audience: 90 },
];
const ROOMS: [(&str, u32); 2] = [("hall", 200), ("studio", 40)];

/// Who or what is busy, and at which hour.
type Diary<'a> = Var<'a, Vec<(&'static str, u32)>>;

#[cps(multi)]
fn book(s: Chooser<'_>, diary: &Diary<'_>, name: &'static str, hour: u32) {
    let is_free = !diary.borrow().contains(&(name, hour));
    s.require(is_free).cps();
    diary.update(|diary| diary.push((name, hour)));
}

#[cps(multi)]
fn timetable(s: Chooser<'_>) -> Vec<String> {
    let diary = s.var(Vec::new()).cps();
    let mut lines = Vec::new();
    for talk in &TALKS {
        let (room, seats) = s.choose(ROOMS).cps();
        s.require(talk.audience <= seats).cps();
        let hour = s.choose(10..12).cps();
        book(s, &diary, room, hour).cps();
        book(s, &diary, talk.speaker, hour).cps();
        lines.push(format!("{hour}:00 {room:6} {}", talk.title));
    }
    lines.sort();
    lines
}

fn main() {
    for lines in Search::depth_first(shifting!(multi, |s| timetable(s).cps())) {
        println!("{}\n", lines.join("\n"));
    }
}
