//! Compiles the examples of `docs/refusals.md`.
//!
//! An example is a `diff` block and the `text` block after it. Without its `+` lines it must fail, and each line of the
//! text must be part of `rustc`'s first error. Without its `-` lines it must compile. The page's first `rust` block is
//! put before each. The refused programs are only checked and the mended ones share a crate, which keeps this quick.

use crate::common::{Package, stdout};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};
use serde_json::Value;
use std::collections::HashMap;
use std::fs;

const PAGE: &str = include_str!("../../docs/refusals.md");

struct Refusal {
    /// Such as `line_40`, after the line of the page on which its code starts.
    name: String,
    refused: String,
    mended: String,
    error: String,
}

/// The language and the text of each fenced block.
fn blocks() -> Vec<(String, String)> {
    let events: Vec<Event> = TextMergeStream::new(Parser::new(PAGE)).collect();
    let block = |pair: &[Event]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Event::Text(text)] => {
            Some((language.to_string(), text.to_string()))
        }
        _ => None,
    };
    events.windows(2).filter_map(block).collect()
}

fn refusals() -> Vec<Refusal> {
    let blocks = blocks();
    let (_, prelude) = blocks.iter().find(|(language, _)| language == "rust").expect("the page has a prelude");
    let refusal = |(at, (_, diff)): (usize, &(String, String))| {
        let name = format!("line_{}", PAGE[..PAGE.find(diff).unwrap()].lines().count() + 1);
        let Some((_, error)) = blocks.get(at + 1).filter(|(language, _)| language == "text") else {
            panic!("{name}: a `text` block with the error must follow the `diff` block");
        };
        let without = |sign: char| {
            let lines = diff.lines().filter(|line| !line.starts_with(sign));
            lines.fold(prelude.clone(), |program, line| program + line.get(1..).unwrap_or("") + "\n")
        };
        Refusal { name, refused: without('+'), mended: without('-'), error: error.clone() }
    };
    blocks.iter().enumerate().filter(|(_, (language, _))| language == "diff").map(refusal).collect()
}

fn package(name: &str) -> Package {
    let package = Package::new(name, "2024", "other = { path = \"other\" }\n");
    package.write("other/Cargo.toml", "[package]\nname = \"other\"\nedition = \"2024\"\n[lib]\nproc-macro = true\n");
    package.write("other/src/lib.rs", include_str!("other.rs"));
    package
}

#[test]
fn refused_programs_give_the_errors_that_are_shown() {
    let (package, refusals) = (package("refused"), refusals());
    assert!(!refusals.is_empty());
    // An earlier run may have left the programs of another version of the page.
    _ = fs::remove_dir_all(package.0.join("src"));
    for Refusal { name, refused, .. } in &refusals {
        package.write(&format!("src/bin/{name}.rs"), &format!("#![no_main]\n{refused}"));
    }
    let output = package.cargo("check").args(["--bins", "--keep-going", "--message-format=json"]).output().unwrap();
    let mut first_errors = HashMap::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let report: Value = serde_json::from_str(line).unwrap();
        if report["message"]["level"] == "error" {
            let [name, text] =
                [&report["target"]["name"], &report["message"]["rendered"]].map(|it| it.as_str().unwrap());
            first_errors.entry(name.to_owned()).or_insert(text.to_owned());
        }
    }
    assert!(!first_errors.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    let fault = |Refusal { name, error, .. }: &Refusal| match first_errors.get(name) {
        None => Some(format!("{name} compiles\n")),
        Some(given) if error.lines().all(|line| given.contains(line.trim())) => None,
        Some(given) => Some(format!("{name} shows\n{error}but the error is\n{given}")),
    };
    let faults: Vec<String> = refusals.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "in docs/refusals.md:\n\n{}", faults.join("\n"));
}

#[test]
fn mended_programs_compile() {
    let (package, mut root) = (package("mended"), String::from("#![allow(unused)]\n"));
    for Refusal { name, mended, .. } in refusals() {
        package.write(&format!("src/{name}.rs"), &mended);
        root += &format!("mod {name};\n");
    }
    package.write("src/lib.rs", &root);
    stdout(&mut package.cargo("check"));
}
