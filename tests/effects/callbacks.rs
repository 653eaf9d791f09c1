//! Closures that shift, given to functions in another file that have `#[cps(callbacks)]`.

use crate::syntax_tree::{self, Expr, Node, Numbers, Stmt};
use cps_runtime::{OnceCont, abort, cps, escape, reset, shift, shifting};
use cps_std::generator::{Generator, Yielder};
use cps_std::search::{Chooser, Search};
use std::cell::RefCell;
use std::ops::ControlFlow;

fn node<const N: usize>(name: char, children: [Node; N]) -> Node {
    Node { name, children: children.into() }
}

fn tree() -> Node {
    node('a', [node('b', [node('c', [])]), node('d', [])])
}

fn names(tree: &Node) -> impl Iterator<Item = char> {
    Generator::new(shifting!(move |out: Yielder<'_, char>| tree.walk(&mut |node| out.give(node.name).cps()).cps()))
}

fn plain_names(tree: &Node) -> String {
    let mut names = String::new();
    tree.walk(&mut |node| names.push(node.name));
    names
}

#[test]
fn a_visitor_is_an_iterator_and_still_a_plain_function() {
    assert_eq!(plain_names(&tree()), "abcd");
    assert_eq!(names(&tree()).zip(names(&tree()).skip(1)).collect::<Vec<_>>(), [('a', 'b'), ('b', 'c'), ('c', 'd')]);
}

#[test]
fn the_items_may_borrow_the_tree() {
    let tree = &tree();
    let nodes = Generator::new(shifting!(|out: Yielder<'_, _>| tree.walk_refs(&mut |it| out.give(it).cps()).cps()));
    assert_eq!(nodes.map(|node: &Node| node.children.len()).collect::<Vec<_>>(), [2, 1, 0, 0]);
}

#[test]
fn a_deep_tree_does_not_overflow_the_stack() {
    let mut tree = (0..200_000).fold(node('x', []), |inner, _| node('x', [inner]));
    assert_eq!(names(&tree).count(), 200_001);
    while let Some(inner) = tree.children.pop() {
        tree = inner;
    }
}

#[cps]
fn shout(tree: &mut Node, out: Yielder<'_, usize>) {
    let mut count = 0;
    tree.rename(&mut |name| {
        name.make_ascii_uppercase();
        count += 1;
        out.give(count).cps();
    })
    .cps();
}

#[test]
fn a_walk_that_is_dropped_stops() {
    let mut tree = tree();
    let counts = Generator::new(shifting!(|out: Yielder<'_, usize>| shout(&mut tree, out).cps()));
    assert_eq!(counts.take(2).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(plain_names(&tree), "ABcd");
}

#[test]
fn one_of_two_callbacks_shifts() {
    let (tree, left) = (tree(), RefCell::new(String::new()));
    let entered = Generator::new(shifting!(|out: Yielder<'_, char>| {
        let mut enter = |name| {
            out.give(name).cps();
            if name == 'd' { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        assert!(tree.around(&mut enter, &|name| left.borrow_mut().push(name)).cps().is_break());
    }));
    assert_eq!(entered.collect::<String>(), "abcd");
    assert_eq!(left.into_inner(), "cb");
}

#[test]
fn a_callback_leaves_a_visitor_with_a_standard_name() {
    let found = reset!(escape!(|out| {
        tree()
            .for_each(|name| {
                if name > 'b' {
                    abort!(out, Some(name))
                }
            })
            .cps();
        None
    }));
    assert_eq!(found, Some('c'));
}

#[test]
fn a_callback_shifts_to_the_reset_around_a_generic_function() {
    let count = reset!({
        syntax_tree::repeat::<u8>(3, |_| shift!(|k: OnceCont<(), u32>| k(()) + 1)).cps();
        0
    });
    assert_eq!(count, 3);
}

#[test]
fn impls_of_a_trait_pass_the_callback_to_each_other() {
    let block = Expr::Block(vec![Stmt(Expr::Number(1)), Stmt(Expr::Block(vec![Stmt(Expr::Number(2))]))]);
    let numbers = Generator::new(shifting!(|out: Yielder<'_, u32>| block.numbers(&mut |n| out.give(n).cps()).cps()));
    assert_eq!(numbers.collect::<Vec<_>>(), [1, 2]);
    let (object, mut sum): (&dyn Numbers, _) = (&block, 0);
    object.numbers(&mut |n| sum += n);
    assert_eq!(sum, 3);
}

/// Takes the tree as `&mut`, and gives it to a visitor that only reads it.
#[cps(multi)]
fn some_names(tree: &mut Node, s: Chooser<'_>) -> String {
    let mut names = String::new();
    syntax_tree::forking_names(tree, |name| {
        if s.choose([false, true]).cps() {
            names.push(name);
        }
    })
    .cps();
    names
}

#[test]
fn each_branch_has_its_own_copy_of_what_a_callback_changes() {
    let subsets =
        Search::depth_first(shifting!(multi, |s: Chooser<'_>| some_names(&mut node('a', [node('b', [])]), s).cps()));
    assert_eq!(subsets.collect::<Vec<_>>(), ["", "b", "a", "ab"]);
}

#[test]
fn each_branch_has_its_own_copy_of_the_tree_that_a_visitor_changes() {
    let trees = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let mut tree = node('a', [node('b', [])]);
        tree.forking_rename(&mut |name: &mut char| *name = s.choose([*name, '_']).cps()).cps();
        plain_names(&tree)
    }));
    assert_eq!(trees.collect::<Vec<_>>(), ["ab", "a_", "_b", "__"]);
}

#[test]
fn a_forking_visitor_takes_a_temporary_and_a_plain_closure() {
    let sums = Search::depth_first(shifting!(multi, |s: Chooser<'_>| {
        let mut sum = 0;
        node('a', [node('b', [])]).forking_walk(&mut |_| sum += s.choose([1, 10]).cps()).cps();
        sum
    }));
    assert_eq!(sums.collect::<Vec<_>>(), [2, 11, 11, 20]);
    let mut names = String::new();
    syntax_tree::forking_names(&tree(), |name| names.push(name));
    assert_eq!(names, "abcd");
}
