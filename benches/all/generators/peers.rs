//! The same generators with genawaiter and with corosensei.

/// The flat generators. `$make` makes one from a body, in which `$give` gives an item.
macro_rules! flat {
    ($make:ident, $give:ident) => {
        use super::super::data::Token;

        pub fn count(n: u64) -> impl Iterator<Item = u64> {
            $make!(|out| for item in 0..n {
                $give!(out, item);
            })
        }

        pub fn runs(bytes: &'static [u8]) -> impl Iterator<Item = (u8, u32)> {
            $make!(|out| {
                let mut bytes = bytes.iter().copied().peekable();
                while let Some(byte) = bytes.next() {
                    let mut length = 1;
                    while bytes.next_if_eq(&byte).is_some() {
                        length += 1;
                    }
                    $give!(out, (byte, length));
                }
            })
        }

        pub fn tokens(text: &'static str) -> impl Iterator<Item = Token> {
            $make!(|out| {
                let mut chars = text.chars().peekable();
                while let Some(first) = chars.next() {
                    if let Some(digit) = first.to_digit(10) {
                        let mut number = u64::from(digit);
                        while let Some(digit) = chars.peek().and_then(|it| it.to_digit(10)) {
                            number = number * 10 + u64::from(digit);
                            chars.next();
                        }
                        $give!(out, Token::Number(number));
                    } else if first != ' ' {
                        $give!(out, Token::Symbol(first));
                    }
                }
            })
        }

        pub fn merged(left: &'static [u64], right: &'static [u64]) -> impl Iterator<Item = u64> {
            $make!(|out| {
                let mut right = right.iter().peekable();
                for item in left {
                    while let Some(less) = right.next_if(|it| *it < item) {
                        $give!(out, *less);
                    }
                    $give!(out, *item);
                }
            })
        }
    };
}

pub mod awaiting {
    macro_rules! make {
        (|$out:ident| $body:expr) => {
            genawaiter::rc::Gen::new(move |$out| async move { $body }).into_iter()
        };
    }

    macro_rules! give {
        ($out:ident, $item:expr) => {
            $out.yield_($item).await
        };
    }

    flat!(make, give);
}

pub mod stackful {
    use super::super::data::Node;
    use corosensei::stack::DefaultStack;
    use corosensei::{Coroutine, Yielder};
    use std::cell::Cell;

    thread_local! {
        /// Mapping a stack takes microseconds, which would hide the cost of the items.
        static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) };
    }

    fn items<Y: 'static>(body: impl FnOnce(&Yielder<(), Y>) + 'static) -> impl Iterator<Item = Y> {
        let mut running = Some(Coroutine::with_stack(SPARE.take().unwrap_or_default(), |out, ()| body(out)));
        std::iter::from_fn(move || {
            let item = running.as_mut()?.resume(()).as_yield();
            if item.is_none() {
                SPARE.set(running.take().map(Coroutine::into_stack));
            }
            item
        })
    }

    macro_rules! make {
        (|$out:ident| $body:expr) => {
            items(move |$out| $body)
        };
    }

    macro_rules! give {
        ($out:ident, $item:expr) => {
            $out.suspend($item)
        };
    }

    flat!(make, give);

    pub fn nodes(root: &'static Node) -> impl Iterator<Item = u64> {
        fn walk(node: &Node, out: &Yielder<(), u64>) {
            out.suspend(node.value);
            for child in &node.children {
                walk(child, out);
            }
        }
        items(|out| walk(root, out))
    }

    pub fn leaves(root: &'static Node) -> impl Iterator<Item = (usize, &'static Node)> {
        fn walk<'a>(node: &'a Node, depth: usize, out: &Yielder<(), (usize, &'a Node)>) {
            if node.children.is_empty() {
                out.suspend((depth, node));
            }
            for child in node.children.iter() {
                walk(child, depth + 1, out);
            }
        }
        items(|out| walk(root, 0, out))
    }

    pub fn totals(root: &'static Node) -> impl Iterator<Item = u64> {
        fn walk(node: &Node, out: &Yielder<(), u64>) -> u64 {
            let mut total = node.value;
            for child in &node.children {
                total += walk(child, out);
            }
            out.suspend(total);
            total
        }
        items(|out| _ = walk(root, out))
    }
}
