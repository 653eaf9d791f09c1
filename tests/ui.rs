//! What must not compile, and what the compiler says. `TRYBUILD=overwrite` records new messages.

#[test]
fn refusals() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}
