//! What the results of standard functions and methods borrow.

use super::{gives_owned, lends};

/// What a method's result has of its receiver.
#[derive(Clone, Copy)]
pub enum Keeps {
    Nothing,
    /// A copy, as from `clone`. That borrows what the receiver borrows, but not the receiver.
    Copy,
    /// A copy of each item, as from `cloned`. An iterator of those still borrows the receiver.
    CopiedItems,
    /// One item, taken out of it, as by `pop`.
    Item,
    /// All the items of an iterator.
    Items,
    /// A borrow of it, as from `iter`.
    Borrow,
    Unknown,
}

pub fn keeps(name: &str, arguments: usize) -> Keeps {
    match name {
        "clone" | "to_owned" | "to_vec" | "into_owned" | "concat" => Keeps::Copy,
        "cloned" | "copied" => Keeps::CopiedItems,
        "next" | "next_if" | "pop" | "pop_front" | "pop_back" | "remove" => Keeps::Item,
        "collect" => Keeps::Items,
        _ if name == "into" || gives_owned(name) => Keeps::Nothing,
        _ if lends(name, arguments) => Keeps::Borrow,
        _ => Keeps::Unknown,
    }
}

/// Where the items come from, of the iterator that a method gives.
#[derive(Clone, Copy)]
pub enum ItemSource {
    /// They are numbers or characters.
    Nowhere,
    /// They are its receiver's, or some of those.
    Receiver,
    CopiesOfReceiver,
    /// They are what its closure returns.
    Closure,
    Unknown,
}

pub fn item_source(name: &str) -> ItemSource {
    match name {
        "chars" | "bytes" | "char_indices" => ItemSource::Nowhere,
        "filter" | "take" | "skip" | "take_while" | "skip_while" | "rev" | "enumerate" | "step_by" => {
            ItemSource::Receiver
        }
        "cloned" | "copied" => ItemSource::CopiesOfReceiver,
        "map" | "filter_map" => ItemSource::Closure,
        _ => ItemSource::Unknown,
    }
}

/// A function that moves a value out from behind a `&mut`, as those of `std::mem` do.
pub fn moves_out(name: &str) -> bool {
    matches!(name, "take" | "replace")
}
