// Prints what `fork.rs` prints, by resuming continuations: depth first, then breadth first so that many are alive.
use cps_runtime::{Cont, cps, shift};
use std::collections::VecDeque;

unsafe extern "C" {
    safe fn alarm(seconds: u32) -> u32;
}

pub enum Node {
    Done(Option<String>),
    Choice(usize, Cont<'static, usize, Node>),
}

#[cps('static, Node, multi)]
fn choose(n: usize) -> usize {
    shift!(|k: Cont<'static, usize, Node>| Node::Choice(n, k))
}

#[cps('static, Node, multi)]
fn fail() -> ! {
    shift!(|_| Node::Done(None))
}

fn explore(program: &str, is_depth_first: bool) {
    let (mut open, mut done) = (VecDeque::new(), Vec::new());
    domain::TRACE.set(0);
    let mut next = Some((Vec::new(), run(program)));
    while let Some((path, node)) = next {
        let trace = domain::TRACE.get();
        match node {
            Node::Done(result) => done.push((path, result, trace)),
            Node::Choice(n, k) => {
                let branches = (0..domain::width(&path, n)).rev();
                open.extend(branches.map(|i| ([&path[..], &[i]].concat(), k.clone(), trace)));
            }
        }
        let branch = if is_depth_first { open.pop_back() } else { open.pop_front() };
        next = branch.map(|(path, k, trace)| {
            domain::TRACE.set(trace);
            let node = k.resume(path[path.len() - 1]);
            (path, node)
        });
    }
    done.sort();
    done.iter().for_each(|(path, result, trace)| println!("{path:?} {result:?} {trace:x}"));
    assert!(!domain::ALIVE.take().contains(&true), "a value is never dropped");
}

fn main() {
    // Ends a program that a wrong rewrite has sent into an endless loop.
    alarm(20);
    let program = std::env::args().nth(1).unwrap();
    explore(&program, true);
    explore(&program, false);
}
