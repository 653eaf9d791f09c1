//! Refuses input that is nested so deeply that the passes, which recurse, could run out of stack.

use super::refusal;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The most brackets inside one another.
const DEEPEST: usize = 256;
/// The most tokens in one expression. `a + b + c` and `a.b().c()` make deep trees without nesting any brackets.
const LONGEST: usize = 16_384;
/// The size of the stack that the passes run on: enough for both limits at once, without optimisation. Only the pages
/// that are used take memory.
pub const STACK: usize = 512 << 20;

pub fn check(tokens: TokenStream) -> syn::Result<()> {
    // Each open group, with the length of its current expression. Those around it count towards that.
    let mut open = vec![(tokens.into_iter().peekable(), 0, 0)];
    loop {
        let depth = open.len();
        let Some((trees, start, length)) = open.last_mut() else { return Ok(()) };
        let Some(tree) = trees.next() else {
            open.pop();
            continue;
        };
        *length += 1;
        let so_far = *length;
        if so_far > LONGEST || depth > DEEPEST {
            let problem = format!("`#[cps]` takes brackets nested {DEEPEST} deep, and expressions of {LONGEST} tokens");
            return Err(refusal(tree.span(), problem, "move part of this to a function or a `let` of its own"));
        }
        let ends_expression = match (&tree, trees.peek()) {
            (TokenTree::Punct(punct), _) => ",;#".contains(punct.as_char()),
            (TokenTree::Group(group), Some(TokenTree::Ident(next))) => {
                group.delimiter() == Delimiter::Brace && next != "else" && next != "as"
            }
            _ => false,
        };
        if ends_expression {
            *length = *start;
        }
        if let TokenTree::Group(group) = tree {
            open.push((group.stream().into_iter().peekable(), so_far, so_far));
        }
    }
}
