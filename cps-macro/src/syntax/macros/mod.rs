//! Lets the passes see into macro calls.
//!
//! To `syn`, the arguments of `vec![f(), 2]` are only tokens, so no visitor would find the call of `f`. [`open()`]
//! parses them, and makes the macro call an ordinary one: `m!(a, b)` becomes `m!(a, b)(a, b)`, marked with its
//! [`Kind`]. The passes rewrite the second `a` and `b`, and [`close()`] puts those back between the macro's brackets.
//!
//! The arguments of an unknown macro need not be expressions. Its opened call is given the variables that it names.

mod close;
mod open;
mod tokens;

pub use close::{assertion_message, close, close_matches};
pub use open::open;
pub use tokens::{called, calls, spells_exit};

use super::marks::{Mark, Numbered};
use super::operators::Operator;
use super::{fragments, last_name};
use crate::mode::Mode;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprCall, ExprMacro, Ident, Macro};

/// What a macro does with its arguments. For standard macros this goes by the name; `checks::no_hidden_exits` confirms
/// it where that matters.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// `shift!` or `control!`. The handler comes first, and then the tag if it has one.
    Shift,
    /// What `desugar` leaves of a `shift!` whose handler ignores its continuation: it only gives the reset its value.
    Answer,
    /// `prompt!`, `wind!` and the rest. Once it is desugared, it takes its arguments as a call does.
    Operator,
    Reset,
    Shifting,
    /// `format!`, `println!` and the like, which borrow all their arguments.
    Format,
    /// `panic!` and the like: as `Format`, and they do not return.
    Panic,
    /// `write!` calls a method on its first argument, and borrows the others.
    Write,
    /// `assert!` takes a condition, then borrows the others if that is false.
    Assert,
    /// `assert_eq!` borrows two arguments, then the others if the comparison fails.
    Compare,
    /// `vec![a, b]` takes its arguments by value.
    List,
    /// `vec![item; count]`.
    Repeat,
    Unknown,
}

use Kind::*;

/// On an opened call.
const KIND: Mark<Kind> = Mark::new("__cps_macro");

impl Numbered for Kind {
    fn number(self) -> usize {
        self as usize
    }

    fn with_number(number: usize) -> Self {
        [Shift, Answer, Kind::Operator, Reset, Shifting, Format, Panic, Write, Assert, Compare, List, Repeat, Unknown]
            [number]
    }
}

impl Kind {
    pub fn named(name: &str) -> Self {
        match name {
            "shift" | "control" => Shift,
            _ if Operator::named(name).is_some() => Kind::Operator,
            "reset" => Reset,
            "shifting" => Shifting,
            "format" | "format_args" | "print" | "println" | "eprint" | "eprintln" => Format,
            "panic" | "todo" | "unimplemented" | "unreachable" => Panic,
            "write" | "writeln" => Write,
            "assert" | "debug_assert" => Assert,
            "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => Compare,
            "vec" => List,
            _ => Unknown,
        }
    }

    /// Where the format string is among the arguments.
    pub fn format_position(self) -> Option<usize> {
        match self {
            Format | Panic => Some(0),
            Write | Assert => Some(1),
            Compare => Some(2),
            _ => None,
        }
    }
}

/// Macros that run no code of the user's.
const INERT: [&str; 12] = [
    "cfg",
    "column",
    "concat",
    "env",
    "file",
    "include_bytes",
    "include_str",
    "line",
    "module_path",
    "option_env",
    "stringify",
    "compile_error",
];

/// Whether a macro of this name is one whose workings are known, and has no `return` or `break` hidden in it.
pub fn is_standard(name: &str) -> bool {
    !matches!(Kind::named(name), Unknown | Kind::Operator) && name != "control"
        || INERT.contains(&name)
        || name == "matches"
}

/// The kind of an opened macro call, or `None` for any other expression.
pub fn kind(expr: &Expr) -> Option<Kind> {
    KIND.of(expr)
}

/// The macro that an opened call came from.
pub fn original(call: &ExprCall) -> &Macro {
    match &*call.func {
        Expr::Macro(original) => &original.mac,
        _ => unreachable!("an opened call is a call of its macro"),
    }
}

/// Makes the opened call of the macro `original`.
pub fn opened(kind: Kind, original: Macro, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let func = Box::new(Expr::Macro(ExprMacro { attrs: Vec::new(), mac: original }));
    let mut call =
        ExprCall { attrs: Vec::new(), func, paren_token: Default::default(), args: arguments.into_iter().collect() };
    KIND.set(&mut call.attrs, kind);
    Expr::Call(call)
}

/// Arguments for which `matches!` is false.
pub fn no_match_arguments(span: Span) -> TokenStream {
    quote_spanned!(span=> 0, _ if false)
}

/// Whether this is the last arm of an opened `matches!`.
pub fn is_no_match(call: &Macro) -> bool {
    last_name(&call.path) == "matches" && call.tokens.to_string().replace(' ', "") == "0,_iffalse"
}

/// The mode in `shifting!(multi, send, |x| …)`, if all before the closure are flags.
pub fn flags(call: &Macro) -> Option<Mode> {
    let list = fragments::expressions(call.tokens.clone()).ok()?;
    list.iter().rev().skip(1).try_fold(Mode::ONCE, |mode, flag| match &*flag.to_token_stream().to_string() {
        "multi" => Some(mode.join(Mode::MULTI)),
        "send" => Some(mode.join(Mode::SEND)),
        _ => None,
    })
}

/// The body in `reset!(move body)`.
pub fn after_move(tokens: TokenStream) -> Option<TokenStream> {
    let mut trees = tokens.into_iter().peekable();
    trees.next_if(|first| first.to_string() == "move")?;
    trees.peek().is_some_and(|next| next.to_string() != "|").then(|| trees.collect())
}

/// The parts of `name = value` among a format string's arguments.
pub fn named_argument(argument: &Expr) -> Option<(&Ident, &Expr)> {
    let Expr::Assign(assign) = argument else { return None };
    let Expr::Path(name) = &*assign.left else { return None };
    Some((name.path.get_ident()?, &assign.right))
}

/// The expression that an argument of an opened macro evaluates.
pub fn argument_value(kind: Kind, argument: &mut Expr) -> &mut Expr {
    match argument {
        Expr::Assign(_) if kind.format_position().is_none() => argument,
        Expr::Assign(assign) => &mut assign.right,
        _ => argument,
    }
}

/// Whether this calls a standard macro that drops its arguments' temporaries before it gives its value.
pub fn ends_temporaries(expr: &Expr) -> bool {
    matches!((kind(expr), expr), (Some(Format), Expr::Call(call)) if last_name(&original(call).path) != "format_args")
}
