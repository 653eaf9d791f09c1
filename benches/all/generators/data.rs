//! What the generators read and give.

pub enum Token {
    Number(u64),
    Symbol(char),
}

pub struct Node {
    pub value: u64,
    pub children: Vec<Node>,
}

/// Nodes have two to four children, down to the leaves.
pub fn tree(height: u64, value: u64) -> Node {
    let width = if height == 0 { 0 } else { 2 + value % 3 };
    Node { value, children: (0..width).map(|at| tree(height - 1, value + at)).collect() }
}

pub struct Data {
    pub text: String,
    pub bytes: Vec<u8>,
    pub evens: Vec<u64>,
    pub triples: Vec<u64>,
    pub tree: Node,
}

impl Data {
    pub fn new() -> Self {
        Self {
            text: "12 + (345 * 6) - 78 / 9 ".repeat(400),
            bytes: b"aabcccdeef".repeat(600),
            evens: (0..2000).map(|it| 2 * it).collect(),
            triples: (0..2000).map(|it| 3 * it).collect(),
            tree: tree(7, 1),
        }
    }
}

/// What the consumer of a generator makes of each item.
pub trait Weight {
    fn weight(self) -> u64;
}

impl Weight for u64 {
    #[inline]
    fn weight(self) -> u64 {
        self
    }
}

impl Weight for (u8, u32) {
    #[inline]
    fn weight(self) -> u64 {
        u64::from(self.0) * u64::from(self.1)
    }
}

impl Weight for (usize, &Node) {
    #[inline]
    fn weight(self) -> u64 {
        self.0 as u64 + self.1.value
    }
}

impl Weight for Token {
    #[inline]
    fn weight(self) -> u64 {
        match self {
            Self::Number(number) => number,
            Self::Symbol(symbol) => symbol.into(),
        }
    }
}

#[inline]
pub fn total(items: impl Iterator<Item: Weight>) -> u64 {
    let mut total = 0;
    for item in items {
        total += std::hint::black_box(item.weight());
    }
    total
}
