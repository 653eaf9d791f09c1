//! A server with its database, and a client that acts as a browser's tab.

use crate::common::server::{Server, executable};
use rusqlite::Connection;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tempfile::TempDir;
use ureq::http::Response;
use ureq::{Agent, Body, ResponseExt};

pub static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| executable("web_flow"));

/// A temporary folder for a database, which lasts as long as any server on it.
#[derive(Clone)]
pub struct Disk(pub Arc<TempDir>);

impl Disk {
    pub fn new() -> Self {
        Self(Arc::new(TempDir::new().unwrap()))
    }

    pub fn file(&self) -> PathBuf {
        self.0.path().join("test.sqlite")
    }

    pub fn sql(&self) -> Connection {
        Connection::open(self.file()).unwrap()
    }

    pub fn number(&self, query: &str) -> i64 {
        self.sql().query_one(query, [], |row| row.get(0)).unwrap()
    }

    /// Compares the table of counts with the rows that it counts.
    #[track_caller]
    pub fn has_right_counts(&self) {
        let rows = |query: &str| -> Option<String> {
            let list = "SELECT group_concat(concat_ws(' ', a, b, c) ORDER BY a, b) FROM list";
            self.sql().query_one(&format!("WITH list (a, b, c) AS ({query}) {list}"), [], |row| row.get(0)).unwrap()
        };
        let counted = "SELECT 'file', 'orders', count(*) FROM orders HAVING count(*) > 0
            UNION SELECT 'file', 'pages', count(*) FROM pages HAVING count(*) > 0
            UNION SELECT 'pages', client, count(*) FROM pages GROUP BY client
            UNION SELECT client, hex(first_page), count(*) FROM pages GROUP BY client, first_page";
        assert_eq!(rows("SELECT whole, part, size FROM counts"), rows(counted));
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&*PROGRAM);
        command.args(["--port", "0", "--database"]).arg(self.file());
        command
    }

    pub fn serve(&self, options: &[&str]) -> Site {
        self.spawn(self.command().args(options))
    }

    /// The command runs in this folder, and its errors go to `errors`.
    pub fn spawn(&self, command: &mut Command) -> Site {
        let log = File::options().create(true).append(true).open(self.0.path().join("errors")).unwrap();
        let server = Server::spawn(command.current_dir(self.0.path()).stderr(log));
        Site { server, agent: agent(), disk: self.clone() }
    }

    pub fn errors(&self) -> String {
        fs::read_to_string(self.0.path().join("errors")).unwrap()
    }
}

pub fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(Duration::from_secs(30))).build().into()
}

pub fn receipt_number(html: &str) -> Option<u32> {
    html.split_once("Receipt number ")?.1.split_once('<')?.0.parse().ok()
}

/// Dropping it kills the server, as `kill -9` does.
pub struct Site {
    pub server: Server,
    pub agent: Agent,
    pub disk: Disk,
}

impl Site {
    pub fn start(options: &[&str]) -> Self {
        Disk::new().serve(options)
    }

    pub fn restart(self, options: &[&str]) -> Self {
        drop(self.server);
        self.disk.serve(options)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address)
    }

    pub fn get(&self, path: &str) -> Tab<'_> {
        self.tab(self.agent.get(self.url(path)).call().unwrap())
    }

    pub fn tab(&self, mut response: Response<Body>) -> Tab<'_> {
        let (status, path) = (response.status().as_u16(), response.get_uri().path().to_owned());
        Tab { site: self, status, path, html: response.body_mut().read_to_string().unwrap() }
    }
}

/// Where a browser would be, after any redirect.
#[derive(Clone)]
pub struct Tab<'a> {
    site: &'a Site,
    pub status: u16,
    pub path: String,
    pub html: String,
}

impl Tab<'_> {
    pub fn post(&self, field: &str, value: &str) -> Self {
        self.site.tab(self.site.agent.post(self.site.url(&self.path)).send_form([(field, value)]).unwrap())
    }

    pub fn answer(&self, answer: &str) -> Self {
        self.post("answer", answer)
    }

    pub fn answers(&self, answers: &[&str]) -> Self {
        answers.iter().fold(self.clone(), |tab, answer| tab.answer(answer))
    }

    pub fn reload(&self) -> Self {
        self.site.get(&self.path)
    }

    #[track_caller]
    pub fn shows(self, text: &str) -> Self {
        assert_eq!(self.status, 200, "{}", self.html);
        assert!(self.html.contains(text), "{text:?} is not in {}", self.html);
        self
    }

    #[track_caller]
    pub fn is_receipt(&self, buyer: &str, guests: &[&str]) {
        let guests: String = guests.iter().map(|guest| format!("<li>{guest}</li>")).collect();
        self.clone().shows("Receipt").shows(&format!("ordered by {buyer}:</p><ol>{guests}</ol>"));
    }

    #[track_caller]
    pub fn receipt_number(&self) -> u32 {
        receipt_number(&self.html).unwrap_or_else(|| panic!("this is no receipt: {}", self.html))
    }

    #[track_caller]
    pub fn is_refused(&self, status: u16) {
        assert_eq!(self.status, status, "{}", self.html);
        assert!(self.html.contains(r#"<a href="/">Start again</a>"#), "{}", self.html);
    }
}
