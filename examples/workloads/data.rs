//! What the workloads work on.

use std::hint::black_box;
use std::rc::Rc;

pub fn mix(x: i64, y: i64) -> i64 {
    (x - 503 * y + 37).abs() % 1009
}

pub struct Node {
    pub left: Option<Rc<Node>>,
    pub value: i64,
    pub right: Option<Rc<Node>>,
}

/// A complete tree whose two children are the same node at every level.
pub fn shared_tree(height: i64) -> Option<Rc<Node>> {
    black_box((1..=height).fold(None, |child, value| Some(Rc::new(Node { left: child.clone(), value, right: child }))))
}
