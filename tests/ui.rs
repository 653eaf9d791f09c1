//! What must not compile, and what the compiler says. `TRYBUILD=overwrite` records new messages.

#[test]
fn refusals() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/*/*.rs");
    // With a case that passes, trybuild builds rather than checks, and so meets the build-time refusals.
    cases.pass("tests/ui/ways_out.rs");
}
