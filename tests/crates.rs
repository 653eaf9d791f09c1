//! A program of several files and two crates, with the tools that users run on it.

mod common;

use common::{Package, ROOT, stdout};
use std::fs;

#[test]
fn two_crates_run_lint_and_document() {
    let package = Package::new("two_crates", "2024", "library = { path = \"library\" }\n");
    let dependency = format!("continuations = {{ package = \"cps-runtime\", path = \"{ROOT}/cps-runtime\" }}");
    package.write(
        "library/Cargo.toml",
        &format!("[package]\nname = \"library\"\nedition = \"2021\"\n[dependencies]\n{dependency}"),
    );
    for file in ["src/main.rs", "src/forms.rs", "library/src/lib.rs"] {
        package.write(file, &fs::read_to_string(format!("{ROOT}/tests/two_crates/{file}")).unwrap());
    }
    assert_eq!(stdout(&mut package.cargo("run")), "??4\n???6\nab,a,b,,\nlttl\n");
    assert!(stdout(package.cargo("test").args(["--doc", "-p", "library"])).contains("1 passed"));
    stdout(package.cargo("clippy").args(["--workspace", "--", "-D", "warnings", "-D", "clippy::pedantic"]));

    stdout(package.cargo("doc").args(["--workspace", "--no-deps"]).env("RUSTDOCFLAGS", "-D warnings"));
    let page = fs::read_to_string(format!("{}/packages/doc/library/fn.ask.html", env!("CARGO_TARGET_TMPDIR"))).unwrap();
    assert!(
        page.contains("pub fn ask() -&gt;")
            && page.contains("the answer type <code>String</code>, and may capture a <code>OnceCont")
    );
    let page =
        fs::read_to_string(format!("{}/packages/doc/library/trait.Form.html", env!("CARGO_TARGET_TMPDIR"))).unwrap();
    assert!(page.contains("written as <code>fn fill(&amp;mut self, prefix: &amp;str) -&gt; u32</code>"));
}

#[test]
fn one_shot_code_keeps_temporaries_as_long_as_edition_2021_does() {
    let package = Package::new("old_edition", "2021", "");
    let bodies = [
        "let first = ask(1).cps(); first.0 + ask(2).cps().0",
        "let first = ask(1).cps(); first.0 + Noisy(2).0",
        "ask(1).cps(); let last = Noisy(2); last.0 + Noisy(3).0",
        "let _last = Noisy(4); add(Noisy(1), &Noisy(2), ask(3).cps().0).cps()",
        "if let 0 = Noisy(1).0 { ask(2).cps().0 } else { drop(Noisy(3)); 0 }",
    ];
    let run = |ask: &str, call: &dyn Fn(&str) -> String| {
        let calls: String = bodies.iter().map(|body| format!("println!(\"= {{}}\", {});", call(body))).collect();
        let noisy = "struct Noisy(u8); impl Drop for Noisy { fn drop(&mut self) { print!(\"{} \", self.0) } }";
        package.write("src/main.rs", &format!("{noisy} {ask} fn main() {{ {calls} }}"));
        stdout(&mut package.cargo("run"))
    };
    let shifting = "#[cps_runtime::cps] fn ask(n: u8) -> Noisy {
        cps_runtime::shift!(|k: cps_runtime::OnceCont<Noisy, u8>| 0 + k(Noisy(n)))
    }
    #[cps_runtime::cps(u8)] fn add(a: Noisy, b: &Noisy, c: u8) -> u8 { ask(a.0 + b.0 + c).cps().0 }";
    let plain = "fn ask(n: u8) -> Noisy { Noisy(n) } fn add(a: Noisy, b: &Noisy, c: u8) -> u8 { ask(a.0 + b.0 + c).0 }";
    assert_eq!(
        run(shifting, &|body| format!("cps_runtime::reset!({{ {body} }})")),
        run(plain, &|body| format!("(|| {{ {} }})()", body.replace(".cps()", ""))),
    );
}

#[test]
fn prompts_work_where_a_panic_aborts() {
    let package = Package::new("aborting", "2024", "");
    let run = |program: &str| {
        package.write("src/main.rs", program);
        package.cargo("run").args(["--config", "profile.dev.panic = 'abort'"]).output().unwrap()
    };
    for example in ["exceptions", "sharing", "wind_and_finally"] {
        let read = |extension| fs::read_to_string(format!("{ROOT}/examples/{example}.{extension}")).unwrap();
        assert_eq!(String::from_utf8(run(&read("rs")).stdout).unwrap(), read("out"), "{example}");
    }
    let misuse = run("use cps_runtime::{Tag, abort, prompt, reset};
        fn main() {
            let mut exit = None;
            reset!(prompt!(|tag: Tag<'_, ()>| exit = Some(tag.exit())));
            reset!({ abort!(exit.unwrap(), ()) })
        }");
    let message = String::from_utf8(misuse.stderr).unwrap();
    assert!(!misuse.status.success() && message.contains("panicked") && message.contains("src/main.rs:5"), "{message}");
}

#[test]
fn an_unused_escape_compiles_to_its_body() {
    let package = Package::new("unused_escape", "2024", "");
    let assembly = |body: &str| {
        package.write(
            "src/lib.rs",
            &format!("#[cps_runtime::cps] #[unsafe(no_mangle)] pub fn total(numbers: &[u64]) -> u64 {{ {body} }}"),
        );
        let file = package.0.join("total.s");
        stdout(package.cargo("rustc").args(["--release", "--", &format!("--emit=asm={}", file.display())]));
        let text = fs::read_to_string(file).unwrap();
        text.lines().map(str::trim).filter(|line| !line.starts_with('.')).collect::<Vec<_>>().join("\n")
    };
    let sum = "numbers.iter().fold(1, |total: u64, n| total.wrapping_mul(31) ^ n)";
    let plain = assembly(sum);
    assert!(plain.contains("total:"), "{plain}");
    assert_eq!(assembly(&format!("cps_runtime::reset!(cps_runtime::escape!(|_out| {sum}))")), plain);
}
