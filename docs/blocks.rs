//! Makes every Rust block of the README and the manual a doctest. `tests/manual` checks the `diff` blocks of refusals.md.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    tutorial: "tutorial.md",
    reference: "reference.md",
    attribute: "attribute.md",
    closures: "closures.md",
    prompts: "prompts.md",
    effects: "effects.md",
    generators: "generators.md",
    lending: "lending.md",
    forking: "forking.md",
    search: "search.md",
    parsers: "parsers.md",
    threads: "threads.md",
    futures: "futures.md",
    replay: "replay.md",
    refusals: "refusals.md",
    limits: "limits.md",
    expansion: "expansion.md",
    internals: "internals.md",
}
