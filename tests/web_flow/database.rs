//! The file: its stored sample, files that are refused, and a disk that is full or locked.

use crate::common::ROOT;
use crate::site::{Disk, PROGRAM, Site};
use rusqlite::config::DbConfig;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Command;
use std::sync::mpsc;
use std::{fs, thread};

const LATEST: i64 = 2;

/// A copy of the sample of that version. All have the same pages, which expire in the year 2255.
fn sample(version: i64) -> Disk {
    let disk = Disk::new();
    fs::copy(format!("{ROOT}/tests/samples/web-flow-{version}.sqlite"), disk.file()).unwrap();
    disk
}

#[test]
fn the_stored_sample_of_each_version_goes_on() {
    (1..=LATEST).map(sample).for_each(goes_on);
}

fn goes_on(disk: Disk) {
    let sql = disk.sql();
    let mut ids = sql.prepare("SELECT '/page/' || lower(hex(id)) FROM pages ORDER BY rowid").unwrap();
    let paths: Vec<String> = ids.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    let texts = [
        "What is your name?",
        "How many tickets?",
        r#"value="nine""#,
        "guest 1 of 2",
        "guest 2 of 2",
        "Zoë:</p><ol><li>Bob</li><li>李 &quot;明&quot;</li>",
        r#"value="2""#,
        r#"value="Bob""#,
        "<ol><li>Cy</li></ol>",
        "Receipt number 1<",
    ];
    assert_eq!(paths.len(), texts.len());
    let site = disk.serve(&[]);
    let tabs: Vec<_> = paths.iter().zip(texts).map(|(path, text)| site.get(path).shows(text)).collect();
    assert_eq!([8, 5].map(|confirm| tabs[confirm].answer("yes").receipt_number()), [1, 2]);
    tabs[6].answers(&["2", "Di"]).shows(r#"value="李 &quot;明&quot;""#);
    disk.has_right_counts();
}

#[test]
fn servers_that_start_together_upgrade_a_file_once() {
    let disk = sample(1);
    let sites = thread::scope(|scope| [(); 3].map(|()| scope.spawn(|| disk.serve(&[]))).map(|start| start.join()));
    sites.into_iter().for_each(|site| drop(site.unwrap().get("/").shows("What is your name?")));
    assert_eq!(disk.number("PRAGMA user_version"), LATEST);
    disk.has_right_counts();
}

#[test]
fn a_new_or_upgraded_database_has_the_schema_of_the_latest_sample() {
    let schema = |disk: &Disk| -> (String, i64) {
        let query = "SELECT group_concat(sql ORDER BY name), user_version FROM sqlite_schema, pragma_user_version";
        disk.sql().query_one(query, [], |row| row.try_into()).unwrap()
    };
    for disk in [Disk::new(), sample(1)] {
        assert_eq!(schema(&disk.serve(&[]).disk), schema(&sample(LATEST)), "a new schema needs a new version");
    }
}

/// All that is in the folder, except SQLite's shared memory, which holds no data.
fn files(disk: &Disk) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(disk.0.path()).unwrap().map(Result::unwrap);
    let entries = entries.filter(|entry| entry.file_name() != "test.sqlite-shm");
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap_or_default())).collect()
}

#[track_caller]
fn is_refused_untouched(disk: &Disk, reason: &str) {
    let before = files(disk);
    let output = disk.command().output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let message = format!("error: cannot use the database {}: {reason}", disk.file().display());
    assert!(!output.status.success() && errors.starts_with(&message), "{errors}");
    assert!(files(disk) == before, "the files have changed");
}

/// Runs SQL as a program would that is then killed, so that its changes are still in the log of writes.
fn change_and_crash(disk: &Disk, statements: &str) {
    let sql = disk.sql();
    sql.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    sql.execute_batch(statements).unwrap();
}

#[test]
fn a_file_that_is_not_ours_is_refused_untouched() {
    for make in [
        |disk: &Disk| fs::write(disk.file(), "a").unwrap(),
        |disk: &Disk| fs::write(disk.file(), "my notes\n".repeat(1000)).unwrap(),
        |disk: &Disk| disk.sql().execute_batch("CREATE TABLE pages (id); PRAGMA user_version = 1").unwrap(),
        |disk: &Disk| change_and_crash(disk, "PRAGMA journal_mode = WAL; CREATE TABLE notes (text)"),
    ] {
        let disk = Disk::new();
        make(&disk);
        is_refused_untouched(&disk, "it is not a database of this program");
    }
}

#[test]
fn a_newer_version_is_refused_untouched() {
    let (closed, crashed) = (sample(1), sample(LATEST));
    closed.sql().execute_batch("PRAGMA user_version = 3").unwrap();
    change_and_crash(&crashed, "PRAGMA user_version = 3");
    for disk in [closed, crashed] {
        is_refused_untouched(&disk, "it has format version 3, and this program reads 1 to 2");
    }
}

#[test]
fn a_file_that_is_cut_short_or_cannot_be_written_is_refused() {
    let disk = sample(LATEST);
    fs::File::options().write(true).open(disk.file()).unwrap().set_len(5000).unwrap();
    let output = disk.command().output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).ends_with("test.sqlite: database disk image is malformed\n"));

    let disk = Disk::new();
    fs::create_dir(disk.file()).unwrap();
    is_refused_untouched(&disk, "");
}

#[test]
fn a_running_server_stops_using_a_file_that_has_been_upgraded() {
    let site = Site::start(&[]);
    site.disk.sql().execute_batch("PRAGMA user_version = 3").unwrap();
    site.get("/").is_refused(503);
    assert_eq!(site.disk.number("SELECT count(*) FROM pages"), 0);
    assert!(site.disk.errors().contains("it has format version 3"));
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_files() {
    use std::os::unix::fs::PermissionsExt;
    let site = Site::start(&[]);
    site.get("/");
    for name in ["test.sqlite", "test.sqlite-wal"] {
        assert_eq!(fs::metadata(site.disk.0.path().join(name)).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_shows_no_page_that_it_could_not_store() {
    let disk = Disk::new();
    // With the signal ignored, a write past the limit on a file's size fails as on a full disk.
    let script = r#"trap '' XFSZ; ulimit -f 600; exec "$0" --port 0 --database "$1""#;
    let site = disk.spawn(Command::new("sh").args(["-c", script]).arg(&*PROGRAM).arg(disk.file()));
    let confirm = site.get("/").answers(&["Ada", "1", "Bob"]);
    let shown: Vec<_> =
        (0..100).map(|_| site.get("/")).take_while(|tab| tab.status == 200).map(|tab| tab.path).collect();
    confirm.answer("yes").is_refused(503);
    assert!(disk.errors().starts_with("error: the database failed: disk I/O error"), "{}", disk.errors());
    let confirm = confirm.reload().shows("Is this right?").path;

    let site = site.restart(&[]);
    shown.iter().for_each(|path| drop(site.get(path).shows("What is your name?")));
    assert_eq!(site.get(&confirm).answer("yes").receipt_number(), 1);
}

#[test]
fn an_order_that_was_not_stored_gives_no_receipt_and_can_be_tried_again() {
    let site = Site::start(&[]);
    let (confirm, sql) = (site.get("/").answers(&["Ada", "1", "Bob"]), site.disk.sql());
    sql.execute_batch("CREATE TRIGGER fail BEFORE INSERT ON orders BEGIN SELECT raise(FAIL, 'no'); END").unwrap();
    confirm.answer("yes").is_refused(503);
    sql.execute_batch("DROP TRIGGER fail").unwrap();
    assert_eq!(confirm.answer("yes").receipt_number(), 1);
}

#[test]
fn pages_are_viewed_while_answers_wait_for_another_writer() {
    let disk = Disk::new();
    // With one thread for connections, a single blocking call on it would hold up everything.
    let site = disk.spawn(disk.command().env("TOKIO_WORKER_THREADS", "1"));
    let (tab, sql, (sender, answered)) = (&site.get("/"), disk.sql(), mpsc::channel());
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| sender.send(tab.answer("Ada").status).unwrap());
        }
        (0..50).for_each(|_| drop(tab.reload().shows("What is your name?")));
        assert!(answered.try_recv().is_err(), "a page was shown that is not stored");
        sql.execute_batch("COMMIT").unwrap();
    });
    assert_eq!(answered.try_iter().collect::<Vec<_>>(), [200; 4]);
}
