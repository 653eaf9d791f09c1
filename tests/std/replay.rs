//! Journals, their stored form, and computations that are rebuilt from them.

use crate::{Noisy, events, log, panic_message, quiet_panic};
use cps_runtime::{cps, shifting};
use cps_std::replay::{Error, Fault, Journal, Json, Recorder, Replay, Value};
use cps_std::replay::{SendMultiRecorder, SendMultiReplay, SendRecorder, SendReplay};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

const WAITING: &str = include_str!("../samples/journal-1-waiting.txt");
const WAITING_JSON: &str = include_str!("../samples/journal-1-waiting.json");
const NAMED: &str = include_str!("../samples/journal-2-named.txt");
const RETURNED: &str = include_str!("../samples/journal-1-returned.txt");
const CHOICES: &str = include_str!("../samples/journal-1-choices.txt");

fn stored(journal: &Journal) -> Journal {
    journal.to_string().parse().unwrap()
}

/// Takes a step for each word: `?name` asks for a number, `$name` for text, and `!name` is an effect.
fn script(journal: &Journal, words: &'static str) -> Result<Replay<'static, String, u32>, Error> {
    let body = shifting!(move |r: Recorder<'_>| {
        let mut total = 0;
        for word in words.split_whitespace() {
            let (kind, name) = word.split_at(1);
            total += match kind {
                "?" => r.ask(name).cps(),
                "$" => {
                    let text: String = r.ask(name).cps();
                    text.len() as u32
                }
                _ => r.once(name, || (log(name), 100).1).cps(),
            };
        }
        total
    });
    Replay::rebuild(journal, body)
}

fn journal_of(words: &'static str, answers: &[u32]) -> Journal {
    let mut run = script(&Journal::new(), words).unwrap();
    answers.iter().for_each(|answer| run.answer(answer).unwrap());
    events();
    stored(run.journal())
}

#[test]
fn an_effect_runs_once_however_often_it_is_rebuilt() {
    let mut journal = Journal::new();
    for answer in [1, 2, 3] {
        let mut run = script(&journal, "!open ?a !pay !mail ?b ?c !close").unwrap();
        run.answer(&answer).unwrap();
        journal = stored(run.journal());
    }
    let run = script(&journal, "!open ?a !pay !mail ?b ?c !close").unwrap();
    assert_eq!((run.question(), run.journal(), journal.len()), (None, &journal, 7));
    assert_eq!(run.into_result(), Some(406));
    assert_eq!(events(), "open pay mail close");
}

#[test]
fn locals_need_be_neither_clone_nor_send_and_going_on_replays_nothing() {
    struct Unique(Rc<Vec<u32>>);

    #[cps]
    fn fill(r: Recorder<'_>, list: &mut Vec<u32>) {
        if list.len() < 3 {
            log(list.len());
            let name = format!("item {}", list.len());
            let item: u32 = r.ask(name.as_str()).cps();
            let scaled = r.once(&name, || item * 10 + list.len() as u32).cps();
            list.push(scaled);
            fill(r, list);
        }
    }

    let body = shifting!(|r: Recorder<'_>| {
        let mut unique = Unique(Rc::default());
        fill(r, Rc::get_mut(&mut unique.0).unwrap()).cps();
        unique
    });
    let mut first = Replay::start(body).unwrap();
    first.answer(&1).unwrap();
    assert_eq!(events(), "0 1");
    let mut second = Replay::rebuild(first.journal(), body).unwrap();
    assert_eq!(events(), "0 1");
    for (run, answer) in [(&mut first, 2), (&mut second, 3)] {
        run.answer(&answer).unwrap();
        run.answer(&answer).unwrap();
        assert_eq!(events(), "2");
    }
    assert_eq!([first, second].map(|run| run.into_result().unwrap().0.to_vec()), [[10, 21, 22], [10, 31, 32]]);
}

#[test]
fn changed_code_is_refused_at_the_step_that_differs_and_runs_no_effect() {
    let waiting = journal_of("?a !pay ?b ?c", &[1, 2]);
    let returned = journal_of("?a", &[1]);
    for (journal, words, message) in [
        (
            &waiting,
            "?b !pay ?a ?c",
            r#"1: the journal has the question "a", but the code has come to the question "b""#,
        ),
        (&waiting, "!a", r#"1: the journal has the question "a", but the code has come to the effect "a""#),
        (&waiting, "?a !new !pay", r#"2: the journal has the effect "pay", but the code has come to the effect "new""#),
        (&waiting, "?a", r#"2: the journal has the effect "pay", but the code has come to the end"#),
        (
            &waiting,
            "?a !pay $b",
            r#"3: the value for the question "b" does not fit: expected a value of type `String`"#,
        ),
        (
            &waiting,
            "?a !pay ?b ?d",
            r#"4: the journal has the question "c", but the code has come to the question "d""#,
        ),
        (&waiting, "?a !pay ?b !new ?c", r#"4: the journal has the question "c", but the code has come to the effect"#),
        (&waiting, "?a !pay ?b", r#"4: the journal has the question "c", but the code has come to the end"#),
        (&returned, "?a !new", r#"2: the journal has the end of the computation, but the code has come to the effect"#),
        (&CHOICES.parse().unwrap(), "?8", "1: the journal has a choice among 8, but"),
    ] {
        let error = script(journal, words).unwrap_err().to_string();
        assert!(error.starts_with(&format!("step {message}")), "{words}: {error}");
    }
    assert_eq!(events(), "");
    assert_eq!(script(&waiting, "?a !pay ?b ?c !new ?d").unwrap().question().unwrap(), "c");
}

#[test]
fn a_recorded_version_keeps_a_new_step_from_older_journals() {
    let body = shifting!(|r: Recorder<'_>| -> u32 {
        if r.once("version", || 200).cps() >= 200 {
            r.once("new", || log("new")).cps();
        }
        r.ask("a").cps()
    });
    for (journal, effects) in [(journal_of("!version ?a", &[]), ""), (Journal::new(), "new")] {
        assert_eq!(Replay::rebuild(&journal, body).unwrap().question().unwrap(), "a");
        assert_eq!(events(), effects);
    }
}

#[test]
fn a_refused_rebuild_drops_the_locals() {
    let body = shifting!(|r: Recorder<'_>| -> u32 {
        let _local = Noisy("local");
        r.ask("other").cps()
    });
    assert_eq!(Replay::rebuild(&journal_of("?a", &[]), body).unwrap_err().step, 1);
    assert_eq!(events(), "local");
}

#[test]
fn a_wrong_answer_changes_nothing() {
    let mut run = script(&Journal::new(), "?a").unwrap();
    let before = run.journal().clone();
    for refused in [run.answer("1"), run.answer(&-1), run.answer(&1.0), run.answer(&Some(1))] {
        assert!(matches!(refused, Err(Error { step: 1, fault: Fault::BadValue { .. } })), "{refused:?}");
    }
    assert_eq!(run.journal(), &before);
    run.answer(&1).unwrap();
    assert_eq!(run.answer(&2), Err(Error { step: 2, fault: Fault::NotAsking }));
    assert_eq!(run.result(), Some(&1));
}

#[test]
fn a_value_that_could_not_be_replayed_is_refused_when_it_is_made() {
    let error = Replay::start(shifting!(|r: Recorder<'_>| r.once("ratio", || Json(f64::NAN)).cps())).unwrap_err();
    assert!(error.to_string().starts_with(r#"step 1: the value for the effect "ratio" does not fit"#), "{error}");
}

#[test]
fn a_panic_loses_no_step() {
    let body = shifting!(|r: Recorder<'_>| {
        let fails: bool = r.ask("fail?").cps();
        r.once("pay", || log("pay")).cps();
        r.once("mail", || assert!(!fails || events().is_empty(), "no mail")).cps();
    });
    let mut run = Replay::start(body).unwrap();
    assert_eq!(panic_message(|| run.answer(&true)), "no mail");
    assert_eq!(run.answer(&true).unwrap_err().fault, Fault::NotAsking);
    assert_eq!(Replay::rebuild(&stored(run.journal()), body).unwrap().result(), Some(&()));
    assert_eq!(panic_message(|| Replay::start(shifting!(|_r: Recorder<'_>| quiet_panic()))), "quiet");
}

#[test]
fn each_step_is_saved_before_the_body_goes_on() {
    let mut saved = Vec::new();
    let mut run = script(&Journal::new(), "?a !pay !mail ?b").unwrap();
    let save = |journal: &Journal| {
        log(journal.len());
        saved.push(stored(journal));
        Ok::<_, Error>(())
    };
    run.answer_saving(&1, save).unwrap();
    assert_eq!(events(), "1 pay 2 mail 3 3");
    // A crash after any of them repeats nothing that was saved.
    for (journal, effects) in saved.iter().zip(["pay mail", "mail", "", ""]) {
        assert_eq!(script(journal, "?a !pay !mail ?b").unwrap().journal(), run.journal());
        assert_eq!(events(), effects);
    }
}

#[test]
fn a_failed_save_stops_the_body() {
    let body = shifting!(|r: Recorder<'_>| {
        r.once("pay", || log("pay")).cps();
        r.once("mail", || log("mail")).cps();
    });
    let full = |_: &Journal| Err::<(), Box<dyn std::error::Error>>("disk full".into());
    assert_eq!(Replay::rebuild_saving(&Journal::new(), body, full).unwrap_err().to_string(), "disk full");
    assert_eq!(events(), "pay");
    let finished = Replay::start(body).unwrap();
    assert!(Replay::rebuild_saving(finished.journal(), body, full).is_ok(), "nothing is new, so nothing is saved");
}

#[test]
fn a_send_replay_goes_on_in_another_thread() {
    let mut run = SendReplay::start(shifting!(send, |r: SendRecorder<'_>| {
        let (sender, receiver) = std::sync::mpsc::channel::<u32>();
        let number = r.ask("a").cps();
        sender.send(number).unwrap();
        r.once("b", move || receiver.recv().unwrap() + 1).cps()
    }))
    .unwrap();
    let thread = std::thread::spawn(move || run.answer(&1).map(|()| run.into_result()));
    assert_eq!(thread.join().unwrap(), Ok(Some(2)));
}

#[test]
fn clones_branch_on_many_threads_and_replay_nothing() {
    let (starts, effects) = (&AtomicU32::new(0), &AtomicU32::new(0));
    let body = shifting!(multi, send, move |r: SendMultiRecorder<'_>| {
        starts.fetch_add(1, Ordering::Relaxed);
        let mut list: Vec<u32> = Vec::new();
        for name in ["a", "b"] {
            let item: u32 = r.ask(name).cps();
            let length = list.len() as u32;
            list.push(r.once(name, move || (effects.fetch_add(1, Ordering::Relaxed), item + length).1).cps());
        }
        list
    });
    let mut fork = SendMultiReplay::start(body).unwrap();
    fork.answer(&7).unwrap();
    let branch = |answer: u32| {
        let mut branch = fork.clone();
        branch.answer(&answer).unwrap();
        assert_eq!(branch.result(), Some(&vec![7, answer + 1]));
        branch.journal().clone()
    };
    let journals = std::thread::scope(|scope| {
        let threads = [0, 1, 2, 3]
            .map(|thread| scope.spawn(move || (0..50).map(|n| branch(thread * 50 + n)).max_by_key(Journal::len)));
        threads.map(|thread| thread.join().unwrap().unwrap())
    });
    assert_eq!([starts, effects].map(|count| count.load(Ordering::Relaxed)), [1, 201]);
    assert_eq!(SendMultiReplay::rebuild(&journals[1], body).unwrap().result(), Some(&vec![7, 100]));
    assert_eq!(script(fork.journal(), "?a !a ?b").unwrap().question().unwrap(), "b", "any form reads any journal");
}

#[test]
fn a_journal_of_100_000_steps_needs_little_stack_and_one_pass() {
    const STEPS: u64 = 100_000;
    let test = || {
        let turns = &std::cell::Cell::new(0);
        let body = shifting!(move |r: Recorder<'_>| {
            let mut total = 0;
            for _ in 0..STEPS / 2 {
                turns.set(turns.get() + 1);
                let item: u64 = r.ask("item").cps();
                total += r.once("double", || item * 2).cps();
            }
            total
        });
        let mut run = Replay::start(body).unwrap();
        (1..STEPS / 2).for_each(|item| run.answer(&item).unwrap());
        let journal = stored(&run.journal().clone());
        assert!(&journal == run.journal());
        let mut run = Replay::rebuild(&journal, body).unwrap();
        run.answer(&(STEPS / 2)).unwrap();
        assert_eq!((run.journal().len() as u64, turns.get()), (STEPS, STEPS));
        assert_eq!(run.into_result(), Some((1..=STEPS / 2).sum::<u64>() * 2));
    };
    std::thread::Builder::new().stack_size(256 * 1024).spawn(test).unwrap().join().unwrap();
}

#[test]
fn the_stored_samples_of_version_1_open_and_only_their_version_is_written_otherwise() {
    #[cps]
    fn expect<V: Value + PartialEq + Debug>(r: Recorder<'_>, question: &str, value: V) {
        let answer: V = r.ask(question).cps();
        assert_eq!(answer, value);
    }

    let time = SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 500);
    let name = "Zoë \\ \"李\"\r\n\0";
    let numbers = (-7, 0.1, f32::NEG_INFINITY, Duration::from_millis(1500));
    let payment = || Ok::<_, ()>(Some(vec![true, false]));
    let others = || ('x', (), None::<u8>, Err::<u8, _>("no".to_owned()));
    let seats = || Json(BTreeMap::from([('A', [1, 2])]));
    let body = shifting!(move |r: Recorder<'_>| -> bool {
        assert_eq!(r.once("time", || time).cps(), time);
        expect(r, "name\tin full", name.to_owned()).cps();
        expect(r, "numbers", numbers).cps();
        assert_eq!(r.once("payment", payment).cps(), payment());
        assert_eq!(r.once("others", others).cps(), others());
        expect(r, "seats", seats()).cps();
        r.ask("confirm").cps()
    });
    for journal in [WAITING.parse().unwrap(), serde_json::from_str(WAITING_JSON).unwrap()] {
        assert_eq!(Replay::rebuild(&journal, body).unwrap().question().unwrap(), "confirm");
    }
    let mut run = Replay::start(body).unwrap();
    run.answer(name).and_then(|()| run.answer(&numbers)).and_then(|()| run.answer(&seats())).unwrap();
    assert_eq!(run.journal().to_string(), WAITING.replacen('1', "2", 1));
    assert_eq!(serde_json::to_string_pretty(run.journal()).unwrap(), WAITING_JSON.trim_end().replacen('1', "2", 1));

    let run = script(&RETURNED.parse().unwrap(), "$name").unwrap();
    assert_eq!((run.result(), run.journal().to_string()), (Some(&3), RETURNED.replacen('1', "2", 1)));
}

#[test]
fn what_editors_add_to_a_file_changes_nothing() {
    let journal: Journal = WAITING.parse().unwrap();
    for text in [
        format!("\u{feff}{WAITING}"),
        format!("\n{WAITING}\n  \n"),
        WAITING.replace('\n', "\r\n"),
        WAITING.replace('\n', " \n    "),
        WAITING.trim_end().to_owned(),
    ] {
        assert_eq!(text.parse().as_ref(), Ok(&journal), "{text:?}");
    }
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Euros(u32);

/// Gives a question that needs a `V` the answer, first live and then from a journal. Both must come out alike.
fn read_as<V: Value + PartialEq + Debug, A: Value>(answer: A) -> Result<V, String> {
    fn ask<'a, V: Value + 'a>(journal: &Journal) -> Result<Replay<'a, String, V>, Error> {
        Replay::rebuild(journal, shifting!(|r: Recorder<'_>| -> V { r.ask("price").cps() }))
    }

    let empty = Journal::new();
    let (mut live, mut earlier) = (ask::<V>(&empty).unwrap(), ask::<A>(&empty).unwrap());
    let answered = live.answer(&answer).map(|()| live.into_result().unwrap());
    earlier.answer(&answer).unwrap();
    assert_eq!(ask::<V>(&stored(earlier.journal())).map(|run| run.into_result().unwrap()), answered);
    answered.map_err(|error| error.to_string())
}

#[test]
fn json_is_not_read_as_another_struct_or_enum_of_the_same_shape() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Cents(u32);
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Charge {
        amount: u32,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Refund {
        amount: u32,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    enum Keep {
        Yes,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    enum Delete {
        Yes,
    }

    for (error, expected, found) in [
        (read_as::<Json<Cents>, _>(Json(Euros(5))).err(), "Cents", "Euros"),
        (read_as::<Json<Charge>, _>(Json(Refund { amount: 5 })).err(), "Charge", "Refund"),
        (read_as::<Json<Delete>, _>(Json(Keep::Yes)).err(), "Delete", "Keep"),
        (read_as::<Json<Option<Vec<Cents>>>, _>(Json(Some(vec![Box::new(Euros(5))]))).err(), "Cents", "Euros"),
        (read_as::<(u8, Json<Cents>), _>((1, Json(Euros(5)))).err(), "Cents", "Euros"),
    ] {
        let reason = format!("expected `{expected}`, found `{found}`");
        assert_eq!(error, Some(format!("step 1: the value for the question \"price\" does not fit: {reason}")));
    }
}

#[test]
fn json_is_read_by_a_renamed_type_and_where_either_has_no_name() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(rename = "Euros")]
    struct Price(u64);
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(transparent)]
    struct Tree(Vec<Tree>);

    assert_eq!(read_as(Json(Euros(5))), Ok(Json(Price(5))));
    assert_eq!(read_as(Json(serde_json::json!(5))), Ok(Json(Euros(5))));
    assert_eq!(read_as(Json(Euros(5))), Ok(Json(serde_json::json!(5))));
    assert_eq!(read_as(Json(Tree(vec![]))), Ok(Json(Tree(vec![]))));
    assert_eq!(read_as(Json(vec![">(".to_owned()])), Ok(Json([">(".to_owned()])));
}

#[test]
fn the_stored_sample_of_version_2_opens_and_is_written_alike() {
    let body = shifting!(|r: Recorder<'_>| {
        (r.once("price", || Json(Euros(5))).cps().0, r.once("fees", || Json(vec![Euros(1), Euros(2)])).cps().0)
    });
    assert_eq!(Replay::start(body).unwrap().journal().to_string(), NAMED);
    let run = Replay::rebuild(&NAMED.parse().unwrap(), body).unwrap();
    assert_eq!(run.into_result(), Some((Euros(5), vec![Euros(1), Euros(2)])));
}

#[test]
fn a_journal_is_saved_with_the_errors_of_files() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("saved");
    let save = |journal: &Journal| std::fs::write(&file, journal.to_string());
    let mut run = script(&Journal::new(), "?a ?b").unwrap();
    assert_eq!(run.answer_saving("one", save).unwrap_err().kind(), std::io::ErrorKind::InvalidData);
    run.answer_saving(&1, save).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap().parse().as_ref(), Ok(run.journal()));
}

/// The step that the byte at `offset` belongs to, which is 0 in the title.
fn step_at(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

#[test]
fn a_journal_cut_anywhere_names_the_step() {
    for text in [WAITING, RETURNED, CHOICES] {
        for end in (0..text.len() - 1).filter(|&end| text.is_char_boundary(end)) {
            let step = step_at(text, end + 1).max(1);
            assert_eq!(
                text[..end].parse::<Journal>(),
                Err(Error { step, fault: Fault::CutShort }),
                "{:?}",
                &text[..end]
            );
        }
    }
    let cut = &WAITING_JSON[..WAITING_JSON.find("payment").unwrap()];
    assert!(serde_json::from_str::<Journal>(cut).unwrap_err().to_string().starts_with("step 4: EOF"));
    let lines: Vec<_> = WAITING.lines().take(3).collect();
    let error = serde_json::from_value::<Journal>(lines.into()).unwrap_err();
    assert_eq!(error.to_string(), "step 3: the journal is cut short");
}

#[test]
fn any_flipped_bit_names_the_step() {
    for (offset, bit) in (0..WAITING.len()).flat_map(|offset| (0..8).map(move |bit| (offset, bit))) {
        let mut bytes = WAITING.as_bytes().to_vec();
        bytes[offset] ^= 1 << bit;
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(text.parse::<Journal>().unwrap_err().step, step_at(WAITING, offset), "{text}");
    }
}

#[test]
fn lines_cannot_be_lost_repeated_moved_or_added() {
    let lines: Vec<_> = WAITING.lines().collect();
    for (order, step) in [(&[0, 1, 3, 4][..], 2), (&[0, 1, 1, 2], 2), (&[0, 2, 1], 1), (&[0, 1, 2, 7], 3)] {
        let text: String = order.iter().flat_map(|&line| [lines[line], "\n"]).collect();
        assert_eq!(text.parse::<Journal>(), Err(Error { step, fault: Fault::Corrupt }));
    }
    assert_eq!(RETURNED.repeat(2).parse::<Journal>(), Err(Error { step: 2, fault: Fault::Corrupt }));
}

#[test]
fn other_texts_and_versions_are_refused() {
    assert_eq!("{}".parse::<Journal>().unwrap_err().fault, Fault::NotAJournal);
    let error = RETURNED.replacen('1', "3", 1).parse::<Journal>().unwrap_err();
    assert_eq!(error.to_string(), "the journal has format version 3, and this release reads 1 to 2");
}

#[test]
fn any_text_comes_back_as_it_went_in() {
    let mut random = fastrand::Rng::with_seed(16);
    let pieces = ["\\", "\t", "\n", "\r", "\0", "t", "\"", ")", "]", ",", "1:", "李", "None", "deadbeef", "\u{2028}"];
    let mut text = || -> String { (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect() };
    for _ in 0..300 {
        let (name, value) = (&text(), vec![(text(), Some(text())), (text(), None)]);
        let body = shifting!(move |r: Recorder<'_>| -> Vec<(String, Option<String>)> { r.ask(name).cps() });
        let mut run = Replay::rebuild(&stored(Replay::start(body).unwrap().journal()), body).unwrap();
        run.answer(&value).unwrap();
        assert_eq!(Replay::rebuild(&stored(run.journal()), body).unwrap().into_result(), Some(value));
    }
}

#[test]
fn values_come_back_exactly_and_only_as_their_own_type() {
    fn case<V: Value + Debug>(value: V) -> (String, fn(&str) -> bool) {
        let text = value.to_text().unwrap();
        assert_eq!(format!("{:?}", V::from_text(&text).unwrap()), format!("{value:?}"));
        (text, |text| V::from_text(text).is_ok())
    }

    let cases = [
        case(u128::MAX),
        case(true),
        case(()),
        case('1'),
        case("1".to_owned()),
        case(-0.0_f32),
        case(f64::MIN_POSITIVE),
        case(Duration::MAX),
        case(SystemTime::UNIX_EPOCH - Duration::from_secs(1)),
        case(Some(f64::NAN)),
        case(Ok::<_, ()>(1)),
        case(vec![vec![1], vec![]]),
        case((1, 2)),
        case((1, 2, 3)),
        case(Json(0.1 + 0.2)),
    ];
    for (text, _) in &cases {
        assert_eq!(cases.iter().filter(|(_, accepts)| accepts(text)).count(), 1, "{text}");
    }
}
