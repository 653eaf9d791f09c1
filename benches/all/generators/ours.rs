//! The generators that are measured, written with `cps-std`.

use super::data::{Node, Token};
use cps_runtime::{cps, shifting};
use cps_std::generator::{Generator, Yielder};

pub fn count(n: u64) -> Generator<'static, u64> {
    Generator::new(shifting!(move |out: Yielder<'_, u64>| {
        for item in 0..n {
            out.give(item).cps();
        }
    }))
}

pub fn runs(bytes: &[u8]) -> Generator<'_, (u8, u32)> {
    Generator::new(shifting!(move |out: Yielder<'_, (u8, u32)>| {
        let mut bytes = bytes.iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            let mut length = 1;
            while bytes.next_if_eq(&byte).is_some() {
                length += 1;
            }
            out.give((byte, length)).cps();
        }
    }))
}

#[cps]
fn lex(text: &str, out: Yielder<'_, Token>) {
    let mut chars = text.chars().peekable();
    while let Some(first) = chars.next() {
        if let Some(digit) = first.to_digit(10) {
            let mut number = u64::from(digit);
            while let Some(digit) = chars.peek().and_then(|it| it.to_digit(10)) {
                number = number * 10 + u64::from(digit);
                chars.next();
            }
            out.give(Token::Number(number)).cps();
        } else if first != ' ' {
            out.give(Token::Symbol(first)).cps();
        }
    }
}

pub fn tokens(text: &str) -> Generator<'_, Token> {
    Generator::new(shifting!(move |out: Yielder<'_, Token>| lex(text, out).cps()))
}

pub fn merged<'a>(left: &'a [u64], right: &'a [u64]) -> Generator<'a, u64> {
    Generator::new(shifting!(move |out: Yielder<'_, u64>| {
        let mut right = right.iter().peekable();
        for item in left {
            while let Some(less) = right.next_if(|it| *it < item) {
                out.give(*less).cps();
            }
            out.give(*item).cps();
        }
    }))
}

#[cps]
fn give_nodes(node: &Node, out: Yielder<'_, u64>) {
    out.give(node.value).cps();
    for child in &node.children {
        give_nodes(child, out);
    }
}

pub fn nodes(root: &Node) -> Generator<'_, u64> {
    Generator::new(shifting!(move |out: Yielder<'_, u64>| give_nodes(root, out).cps()))
}

#[cps]
fn give_leaves<'a>(node: &'a Node, depth: usize, out: Yielder<'a, (usize, &'a Node)>) {
    if node.children.is_empty() {
        out.give((depth, node)).cps();
    }
    for child in node.children.iter() {
        give_leaves(child, depth + 1, out);
    }
}

pub fn leaves<'a>(root: &'a Node) -> Generator<'a, (usize, &'a Node)> {
    Generator::new(shifting!(move |out: Yielder<'a, (usize, &'a Node)>| give_leaves(root, 0, out).cps()))
}

#[cps]
fn give_totals(node: &Node, out: Yielder<'_, u64>) -> u64 {
    let mut total = node.value;
    for child in &node.children {
        total += give_totals(child, out);
    }
    out.give(total).cps();
    total
}

pub fn totals(root: &Node) -> Generator<'_, u64> {
    Generator::new(shifting!(move |out: Yielder<'_, u64>| _ = give_totals(root, out).cps()))
}
