//! Values, and their written form.

use cps_runtime::Cont;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::iter::Peekable;
use std::rc::Rc;

pub type Outcome = Result<Value, String>;

#[derive(Clone)]
pub enum Value {
    Number(i64),
    Symbol(Rc<str>),
    List(Rc<[Value]>),
    Builtin(&'static str),
    Lambda(Rc<Lambda>),
    Continuation(Cont<'static, Value, Outcome>),
}

pub struct Lambda {
    pub parameters: Rc<[Value]>,
    pub body: Value,
    pub scope: Rc<Scope>,
}

#[derive(Default)]
pub struct Scope {
    pub variables: RefCell<HashMap<String, Value>>,
    pub outer: Option<Rc<Scope>>,
}

impl Scope {
    /// The nearest scope that has the variable.
    pub fn owner(&self, name: &str) -> Option<&Self> {
        if self.variables.borrow().contains_key(name) { Some(self) } else { self.outer.as_ref()?.owner(name) }
    }

    pub fn define(&self, name: &str, value: Value) {
        self.variables.borrow_mut().insert(name.to_owned(), value);
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Symbol(name) => write!(f, "{name}"),
            Self::List(items) => write!(f, "({})", items.iter().map(Self::to_string).collect::<Vec<_>>().join(" ")),
            Self::Builtin(_) | Self::Lambda(_) | Self::Continuation(_) => write!(f, "#<procedure>"),
        }
    }
}

pub fn read(text: &str) -> Outcome {
    fn next<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>) -> Outcome {
        match words.next().ok_or("a `)` is missing")? {
            "(" => {
                let mut items = Vec::new();
                while words.next_if_eq(&")").is_none() {
                    items.push(next(words)?);
                }
                Ok(Value::List(items.into()))
            }
            ")" => Err("a `)` has no `(`".to_owned()),
            "'" => Ok(Value::List([Value::Symbol("quote".into()), next(words)?].into())),
            word => Ok(word.parse().map_or_else(|_| Value::Symbol(word.into()), Value::Number)),
        }
    }

    next(&mut text.replace('(', " ( ").replace(')', " ) ").replace('\'', " ' ").split_whitespace().peekable())
}
