//! Visitors that know nothing of their callers, for `callbacks.rs`.

use cps_runtime::cps;
use std::ops::ControlFlow;

#[derive(Clone)]
pub struct Node {
    pub name: char,
    pub children: Vec<Node>,
}

impl Node {
    #[cps(callbacks)]
    pub fn walk(&self, f: &mut dyn FnMut(&Node)) {
        f(self);
        for child in &self.children {
            child.walk(f);
        }
    }

    #[cps(callbacks)]
    pub fn walk_refs<'a, F: FnMut(&'a Node)>(&'a self, f: &mut F) {
        f(self);
        self.children.iter().for_each(|child| child.walk_refs(&mut *f));
    }

    #[cps(callbacks)]
    pub fn rename(&mut self, f: &mut impl FnMut(&mut char)) {
        f(&mut self.name);
        for child in &mut self.children {
            child.rename(f);
        }
    }

    #[cps(callbacks)]
    pub fn around(&self, enter: &mut dyn FnMut(char) -> ControlFlow<()>, leave: &dyn Fn(char)) -> ControlFlow<()> {
        enter(self.name)?;
        for child in &self.children {
            child.around(enter, leave)?;
        }
        leave(self.name);
        ControlFlow::Continue(())
    }

    /// Has the name of a standard method, and wraps its callback for a function out of sight.
    #[cps(callbacks)]
    pub fn for_each(&self, mut f: impl FnMut(char)) {
        self.walk(&mut |node| f(node.name));
    }
}

#[cps(callbacks, multi)]
impl Node {
    pub fn forking_walk(&self, f: &mut dyn FnMut(&Node)) {
        f(self);
        for child in &self.children {
            child.forking_walk(f);
        }
    }

    pub fn forking_rename(&mut self, f: &mut dyn FnMut(&mut char)) {
        f(&mut self.name);
        for child in &mut self.children {
            child.forking_rename(f);
        }
    }
}

#[cps(callbacks, multi)]
pub fn forking_names(tree: &Node, mut f: impl FnMut(char)) {
    tree.forking_walk(&mut |node| f(node.name));
}

#[cps(callbacks)]
pub fn repeat<T: Default>(times: usize, mut f: impl FnMut(T)) {
    for _ in 0..times {
        f(T::default());
    }
}

pub trait Numbers {
    #[cps(callbacks)]
    fn numbers(&self, f: &mut dyn FnMut(u32));
}

pub enum Expr {
    Number(u32),
    Block(Vec<Stmt>),
}

pub struct Stmt(pub Expr);

#[cps(callbacks)]
impl Numbers for Expr {
    fn numbers(&self, f: &mut dyn FnMut(u32)) {
        match self {
            Self::Number(number) => f(*number),
            Self::Block(stmts) => stmts.iter().for_each(|stmt: &Stmt| stmt.numbers(f)),
        }
    }
}

impl Numbers for Stmt {
    #[cps(callbacks)]
    fn numbers(&self, f: &mut dyn FnMut(u32)) {
        self.0.numbers(f);
    }
}
