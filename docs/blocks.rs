//! Makes every code block of the README and the manual a doctest.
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
    prompts: "prompts.md",
    generators: "generators.md",
    search: "search.md",
    parsers: "parsers.md",
    threads: "threads.md",
    futures: "futures.md",
    refusals: "refusals.md",
    limits: "limits.md",
    expansion: "expansion.md",
}
