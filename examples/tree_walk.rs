//! A recursive walk of a tree, pulled one item at a time from outside.

#[cps_runtime::cps]
mod tree {
    use cps_runtime::{OnceCont, reset, shift};

    pub struct Tree {
        pub name: &'static str,
        pub children: Vec<Tree>,
    }

    pub enum Walk<'a> {
        Done,
        At(String, OnceCont<'a, (), Walk<'a>>),
    }

    fn visit(tree: &Tree, parent: &str) {
        let path = format!("{parent}/{}", tree.name);
        let item = path.clone();
        shift!(|k| Walk::At(item, k));
        for child in &tree.children {
            visit(child, &path);
        }
    }

    impl Tree {
        pub fn paths(&self) -> Walk<'_> {
            reset!({
                visit(self, "");
                Walk::Done
            })
        }
    }
}

use tree::{Tree, Walk};

fn main() {
    let node = |name, children| Tree { name, children };
    let tree = node("usr", vec![node("bin", vec![node("env", vec![])]), node("lib", vec![])]);
    let mut walk = tree.paths();
    while let Walk::At(path, rest) = walk {
        println!("{path}");
        walk = rest.resume(());
    }
}
