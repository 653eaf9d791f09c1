//! The macro never panics, whatever it is given, and leaves alone what does not shift.

use crate::{attribute, lone};
use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;

/// The project's own programs.
fn samples() -> Vec<TokenStream> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = ["examples", "examples/workloads", "tests/behaviour"]
        .map(|folder| std::fs::read_dir(root.join(folder)).unwrap());
    let mut paths: Vec<_> = folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("rs".as_ref()))
        .collect();
    paths.sort();
    let items = paths.iter().flat_map(|path| syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap().items);
    let sample = |item| match item {
        syn::Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) => Some(quote!(mod sample { #(#items)* })),
        syn::Item::Macro(syn::ItemMacro { ident: None, mac, .. }) => {
            let items = mac.tokens.into_iter().skip(2);
            Some(quote!(mod sample { fn pause<T>(v: T) -> T { shift!(|k: Cont<(), ()>| { k(()); }); v } #(#items)* }))
        }
        _ => None,
    };
    items.filter_map(sample).collect()
}

/// Cuts, repeats or adds tokens in one group.
fn damaged(tokens: TokenStream, rng: &mut Rng) -> TokenStream {
    let mut trees: Vec<TokenTree> = tokens.into_iter().collect();
    let groups: Vec<usize> = (0..trees.len()).filter(|&at| matches!(trees[at], TokenTree::Group(_))).collect();
    if let Some(at) = rng.choice(groups).filter(|_| rng.u8(..8) > 0)
        && let TokenTree::Group(group) = &trees[at]
    {
        trees[at] = Group::new(group.delimiter(), damaged(group.stream(), rng)).into();
        return trees.into_iter().collect();
    }
    let (at, other) = (rng.usize(..=trees.len()), rng.usize(..=trees.len()));
    let spare = [
        quote!(shift!(|k| k(k))),
        quote!(shift!(|k| k())),
        quote!(shift!(|_| 0);),
        quote!(reset!(pause(1))),
        quote!(.cps()),
        quote!(pause(x)),
        quote!(.map(|x| pause(x))),
        quote!(break 'a;),
        quote!(continue;),
        quote!(return),
        quote!(?),
        quote!(#[cfg(a)]),
        quote!(let Some() = pause(1) else { pause(2) };),
        quote!(assert!(pause(true));),
    ];
    match rng.u8(..5) {
        0 => trees.truncate(at),
        1 => drop(trees.drain(at.min(other)..at.max(other))),
        2 => drop(trees.splice(at..at, trees[other..].to_vec())),
        3 => drop(trees.splice(at.min(other)..at.max(other), spare[rng.usize(..spare.len())].clone())),
        _ => drop(trees.splice(at..at, spare[rng.usize(..spare.len())].clone())),
    }
    trees.into_iter().collect()
}

#[test]
fn damaged_programs_give_tokens_not_panics() {
    let samples = samples();
    let panics = |&seed: &u64| {
        let mut rng = Rng::with_seed(seed);
        let input = damaged(samples[rng.usize(..samples.len())].clone(), &mut rng);
        let input =
            if rng.bool() { input.to_string().replace(": Cont", ": OnceCont").parse().unwrap_or(input) } else { input };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| attribute(quote!(), input))).is_err()
    };
    let seeds = 0..std::env::var("DAMAGED_PROGRAMS").map_or(1500, |count| count.parse().unwrap());
    assert_eq!(seeds.filter(panics).collect::<Vec<_>>(), []);
}

#[test]
fn deep_and_long_input_is_taken_up_to_the_limits_and_refused_past_them() {
    let nested = |depth| format!("{}shift!(|k| k(1) + k(2)){}", "(1 + ".repeat(depth), ")".repeat(depth));
    let long = |terms| format!("shift!(|k| k(1) + k(2)) + {}1", "!".repeat(terms));
    let is_refused = |source: String| lone("reset", source.parse().unwrap()).to_string().contains("brackets nested");
    assert_eq!([nested(250), nested(260), long(500), long(20_000)].map(is_refused), [false, true, false, true]);
}

#[test]
fn functions_that_do_not_shift_come_out_token_for_token() {
    let plain = quote! {
        #[inline]
        pub fn mean(xs: &[u32], scale: impl Fn(u32) -> u32) -> u32 {
            assert!(matches!(xs, [_, ..]), "{xs:?} is empty");
            unknown! { a => b }
            xs.iter().map(|x| scale(*x)).sum::<u32>() / (xs.len() as u32)
        }
    };
    let output = attribute(quote!(), quote!(mod m { fn ask() -> u32 { shift!(|k| k(1)) } #plain })).to_string();
    assert!(output.replace(' ', "").ends_with(&format!("{plain}}}").replace(' ', "")), "{output}");
}
