//! Renames the user's methods, since no name may change what a program does.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Naming {
    Natural,
    Meaningless,
    Misleading,
}

/// Each method of `harness/domain.rs`, and a standard method that treats its receiver in another way.
const OUTSIDE: [(&str, &str); 10] = [
    ("weight", "pop"),
    ("grow", "len"),
    ("melt", "iter"),
    ("total", "into_iter"),
    ("peek", "last_mut"),
    ("store", "get"),
    ("lend", "get_mut"),
    ("unpack", "push"),
    ("bump", "contains"),
    ("level", "clear"),
];

/// For the methods that shift, which are `step0`, `step1` and so on.
const SHIFTING: [&str; 8] = ["len", "push", "into_iter", "get", "iter_mut", "insert", "unwrap", "next"];

impl Naming {
    /// Replaces each name that follows a `§`.
    pub fn apply(self, text: &str, seed: u64) -> String {
        let outside = OUTSIDE.iter().map(|&(name, standard)| (name.to_owned(), standard));
        let shifting =
            (0..SHIFTING.len()).map(|i| (format!("step{i}"), SHIFTING[(seed as usize + i) % SHIFTING.len()]));
        outside.chain(shifting).enumerate().fold(text.to_owned(), |text, (i, (name, standard))| {
            let renamed = match self {
                Self::Natural => name.clone(),
                Self::Meaningless => format!("zq{i}"),
                Self::Misleading => standard.to_owned(),
            };
            text.replace(&format!("§{name}"), &renamed)
        })
    }
}
