//! What the macro guesses from a name, by assuming that it is the standard library's.
//!
//! A user's method may be called `push` and do anything. So a guess may only find a callee, hint at a signature, or
//! choose between forms of code that each compile only where they are right. A wrong one has to be a compile error,
//! never a change in what a program does.

pub mod adaptors;
mod borrows;
mod results;

pub use crate::ty::{is_container, is_pointer};
pub use borrows::{ItemSource, Keeps, item_source, keeps, moves_out};
pub use results::type_of_method;

fn is_in(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|word| word == name)
}

fn starts_with_any(prefixes: &str, name: &str) -> bool {
    prefixes.split_ascii_whitespace().any(|prefix| name.starts_with(prefix))
}

/// Methods that make one iterator from another.
const ADAPTORS: &str = "into_iter rev enumerate zip chain skip step_by peekable fuse cycle cloned copied flatten map \
    filter filter_map flat_map take_while skip_while map_while inspect scan";

/// Other methods that take `self`.
const CONSUMERS: &str = "collect count sum product fold reduce for_each partition unzip min max min_by max_by \
    min_by_key max_by_key into try_into unwrap expect unwrap_err expect_err unwrap_or unwrap_or_else unwrap_or_default \
    ok err ok_or ok_or_else and and_then or or_else map_err map_or map_or_else transpose is_some_and is_ok_and \
    is_none_or or_insert or_insert_with or_default and_modify";

/// Methods that take `&mut self`.
const MUTATORS: &str = "push push_str push_back push_front pop pop_back pop_front insert insert_str remove swap_remove \
    clear truncate extend extend_from_slice append retain drain dedup reverse swap fill resize reserve split_off entry \
    rotate_left rotate_right next next_back next_if next_if_eq nth peek by_ref write_str write_all write_fmt flush";

/// Methods that return a borrow of their receiver.
const VIEWS: &str = "iter chars char_indices bytes lines keys values windows matches first last trim trim_start \
    trim_end trim_matches trim_start_matches trim_end_matches strip_prefix strip_suffix borrow lock try_lock read \
    try_borrow deref range start end front back peek entry drain by_ref";

/// Methods that return a number.
const NUMBERS: &str = "len count capacity abs pow signum trailing_zeros leading_zeros count_ones rem_euclid";

/// Methods whose results borrow nothing.
const OWNERS: &str = "to_string to_owned to_vec to_uppercase to_lowercase join concat repeat replace parse sum product \
    position rposition cmp partial_cmp eq ne any all contains contains_key starts_with ends_with";

/// Common methods that fit none of these lists.
const OTHERS: &str = "clone get set take find find_map fmt hash write send recv load store resume call poll close \
    update then then_some split sort add sub mul div neg not index";

/// Whether a method of this name takes `self`. `arguments` does not count `self`.
pub fn consumes(name: &str, arguments: usize) -> bool {
    [ADAPTORS, CONSUMERS, "build finish"].iter().any(|list| is_in(list, name))
        || name.starts_with("into_")
        || name == "take" && arguments == 1
}

/// Whether a method of this name takes `self` by a convention that other crates follow too, unlike `count` or `finish`.
pub fn always_consumes(name: &str) -> bool {
    starts_with_any("into try_into unwrap ok_or map_or", name) || is_in("expect and_then or_else map_err", name)
}

/// Whether this is the runtime's name for a method that calls a `shifting!` closure and uses it up.
pub fn calls_once(name: &str) -> bool {
    is_in("call_once call_boxed call_then", name)
}

/// Whether a trait of this name makes a value of its type argument.
pub fn is_conversion(name: &str) -> bool {
    is_in("Into TryInto", name)
}

/// Whether a method of this name takes `&mut self`, on any type that has it.
pub fn mutates(name: &str) -> bool {
    is_in(MUTATORS, name) || name.starts_with("sort") || name.ends_with("_mut") && !name.ends_with("borrow_mut")
}

/// Whether a method of this name returns a borrow of its receiver.
pub fn lends(name: &str, arguments: usize) -> bool {
    is_in(VIEWS, name)
        || starts_with_any("as_ split rsplit chunks", name) && name != "split_off"
        || name.ends_with("_mut")
        || name == "get" && arguments == 1
}

/// Whether a method of this name returns a number or a `bool`.
pub fn gives_primitive(name: &str) -> bool {
    is_in("len count capacity", name) || starts_with_any("is_ contains starts_with ends_with", name)
}

/// Whether a method of this name, on a number, returns a number.
pub fn is_arithmetic(name: &str) -> bool {
    is_in(NUMBERS, name) || starts_with_any("wrapping_ saturating_", name)
}

/// Whether a method of this name returns nothing that borrows from its receiver or its arguments.
pub fn gives_owned(name: &str) -> bool {
    gives_primitive(name) || is_arithmetic(name) || is_in(OWNERS, name) || starts_with_any("checked_ to_ascii", name)
}

/// Whether a method of this name does not take `&mut self`.
pub fn only_reads(name: &str, arguments: usize) -> bool {
    !mutates(name)
        && (gives_owned(name)
            || lends(name, arguments)
            || is_in("clone get set send load store resume", name)
            || name.starts_with("fetch_"))
}

/// Whether a method's name is so common that, on a receiver of unknown type, it is taken for the standard library's
/// rather than for a method in sight.
pub fn is_standard(name: &str) -> bool {
    [ADAPTORS, CONSUMERS, MUTATORS, VIEWS, NUMBERS, OWNERS, OTHERS].iter().any(|list| is_in(list, name))
        || is_in("is_empty is_some is_none is_ok is_err as_ref as_mut as_str get_mut iter_mut into_inner", name)
}

pub fn is_primitive(name: &str) -> bool {
    is_in("bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64", name)
}

/// Whether plain code calls the methods of a trait of this name, so that they cannot shift.
pub fn is_standard_trait(name: &str) -> bool {
    let names = "Drop Clone Default Debug Display Iterator IntoIterator DoubleEndedIterator FromIterator Extend From \
        Into TryFrom FromStr AsRef AsMut Deref DerefMut Index IndexMut PartialEq PartialOrd Ord Hash Add Sub Mul Div Rem \
        Neg Not AddAssign SubAssign Read Write BufRead Seek Error Future";
    is_in(names, name)
}

/// Whether a type of this name has a lifetime parameter that is often left out.
pub fn hides_lifetime(name: &str) -> bool {
    is_in("Formatter Arguments Chars CharIndices Cow MutexGuard Ref RefMut OnceCont Cont SendOnceCont SendCont", name)
}

pub fn is_in_prelude(name: &str) -> bool {
    is_in("Box Option Result Self String Vec", name)
}

/// Whether a method of this name starts an iterator, or adapts one.
pub fn gives_iterator(name: &str) -> bool {
    starts_iterator(name) || is_in(ADAPTORS, name) || is_in("take", name)
}

pub fn starts_iterator(name: &str) -> bool {
    is_in("iter iter_mut into_iter chars char_indices bytes lines keys values values_mut windows chunks", name)
        || is_in("split split_whitespace", name)
}

/// Whether a method of this name, on an iterator, may call its closure many times.
pub fn repeats_closure(name: &str) -> bool {
    is_in("map flat_map filter filter_map for_each try_for_each fold try_fold any all find find_map", name)
}

pub fn is_standard_crate(name: &str) -> bool {
    ["std", "core", "alloc"].contains(&name)
}

/// Gives a `&mut` into its receiver, bare or in an `Option`.
pub fn gives_mut(name: &str) -> bool {
    is_in("as_mut as_deref_mut as_mut_slice get_mut first_mut last_mut front_mut back_mut", name)
}

/// May give a `&mut`, or an iterator over some, that it has made from one.
pub fn may_pass_mut_on(name: &str) -> bool {
    name.ends_with("_mut") || is_in("unwrap expect ok_or ok_or_else enumerate rev", name)
}

/// Types that are `Clone` whatever their parameters are.
pub fn is_shared_handle(name: &str) -> bool {
    is_in("Rc Arc Weak PhantomData Sender Cont SendCont Tag Exit", name)
}

/// Gives a value of its receiver's type, or what that `Option` or `Result` holds.
pub fn gives_same_or_unwrapped(name: &str) -> bool {
    is_in("clone unwrap expect", name)
}
