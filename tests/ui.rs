//! What must not compile, and what the compiler says. `TRYBUILD=overwrite` records new messages.

#[test]
fn refusals() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("ui/*/*.rs");
}
