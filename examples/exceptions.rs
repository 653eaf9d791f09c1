//! Exceptions, both plain and resumable.

#[cps_runtime::cps]
mod prices {
    use cps_runtime::{OnceCont, Tag, abort, escape, prompt, reset, shift};

    fn parse_or_throw(word: &str, throw: Tag<'_, Result<u32, String>>) -> u32 {
        word.parse().unwrap_or_else(|_| abort!(throw, Err(format!("`{word}` is no price"))))
    }

    /// A plain exception ends the sum.
    pub fn total(text: &str) -> Result<u32, String> {
        reset!(escape!(|throw| Ok(text.split(' ').map(|word| parse_or_throw(word, throw)).sum())))
    }

    /// Whoever gets `Stuck` can mend the word and let the sum go on.
    pub enum Sum<'a> {
        Done(u32),
        Stuck(&'a str, OnceCont<'a, u32, Sum<'a>>),
    }

    fn parse_or_ask<'a>(word: &'a str, ask: Tag<'_, Sum<'a>>) -> u32 {
        word.parse().unwrap_or_else(|_| shift!(ask, |k| Sum::Stuck(word, k)))
    }

    pub fn resumable_total(text: &str) -> Sum<'_> {
        reset!(prompt!(|ask| Sum::Done(text.split(' ').map(|word| parse_or_ask(word, ask)).sum())))
    }
}

use prices::Sum;

fn main() {
    println!("{:?}", prices::total("3 4 5"));
    println!("{:?}", prices::total("3 four 5"));

    let mut sum = prices::resumable_total("3 four 5 free");
    while let Sum::Stuck(word, k) = sum {
        let price = if word == "four" { 4 } else { 0 };
        println!("taking `{word}` for {price}");
        sum = k.resume(price);
    }
    if let Sum::Done(total) = sum {
        println!("{total}");
    }
}
