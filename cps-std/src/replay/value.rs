//! The types that a journal can hold. Their texts are part of the stored form, which `docs/replay.md` specifies.

use std::time::{Duration, SystemTime};

/// Why a value cannot be written as text, or read from it.
pub type ValueError = Box<dyn std::error::Error + Send + Sync>;

/// What a question can be answered with, and an effect can return.
///
/// The code is always given the value that was read back from the text, so a first run sees just what a replay will.
#[diagnostic::on_unimplemented(
    message = "a journal cannot hold a `{Self}`",
    note = "wrap it in `cps_std::replay::Json`, which needs the feature `serde`, or implement `Value` for it",
    note = "a `&str` or an error can be made a `String`, with `to_string`"
)]
pub trait Value {
    /// The text to record.
    fn to_text(&self) -> Result<String, ValueError>;

    /// Reads what `to_text` wrote. It should refuse the text of any other type.
    fn from_text(text: &str) -> Result<Self, ValueError>
    where
        Self: Sized;
}

/// Tells whether a text is that of a value of one type.
pub(super) type Check = fn(&str) -> Result<(), ValueError>;

pub(super) fn check<V: Value>(text: &str) -> Result<(), ValueError> {
    V::from_text(text).map(drop)
}

/// It does not quote the text, which may be long or private.
fn expected(what: &str) -> ValueError {
    format!("expected {what}").into()
}

pub(super) fn between<'t>(text: &'t str, open: &str, close: &str) -> Result<&'t str, ValueError> {
    let inside = text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
    inside.ok_or_else(|| expected(&format!("`{open}…{close}`")))
}

macro_rules! parsed {
    ($open:literal $close:literal: $($type:ty),*) => {$(
        impl Value for $type {
            fn to_text(&self) -> Result<String, ValueError> {
                Ok(format!("{}{self}{}", $open, $close))
            }

            fn from_text(text: &str) -> Result<Self, ValueError> {
                let value = between(text, $open, $close).ok().and_then(|inside| inside.parse().ok());
                value.ok_or_else(|| expected(concat!("a value of type `", stringify!($type), "`")))
            }
        }
    )*};
}

parsed!("" "": bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
parsed!("" "f32": f32);
parsed!("" "f64": f64);
parsed!("'" "'": char);
parsed!("\"" "\"": String);

/// It is read back as a `String`.
impl Value for str {
    fn to_text(&self) -> Result<String, ValueError> {
        Ok(format!("\"{self}\""))
    }
}

impl Value for () {
    fn to_text(&self) -> Result<String, ValueError> {
        Ok("()".to_owned())
    }

    fn from_text(text: &str) -> Result<Self, ValueError> {
        if text == "()" { Ok(()) } else { Err(expected("`()`")) }
    }
}

impl Value for Duration {
    fn to_text(&self) -> Result<String, ValueError> {
        Ok(format!("{}ns", self.as_nanos()))
    }

    fn from_text(text: &str) -> Result<Self, ValueError> {
        const SECOND: u128 = 1_000_000_000;
        let nanoseconds: u128 = between(text, "", "ns")?.parse()?;
        Ok(Self::new((nanoseconds / SECOND).try_into()?, (nanoseconds % SECOND).try_into()?))
    }
}

impl Value for SystemTime {
    fn to_text(&self) -> Result<String, ValueError> {
        Ok(match self.duration_since(Self::UNIX_EPOCH) {
            Ok(after) => format!("1970+{}", after.to_text()?),
            Err(before) => format!("1970-{}", before.duration().to_text()?),
        })
    }

    fn from_text(text: &str) -> Result<Self, ValueError> {
        let time = match text.split_at_checked(5) {
            Some(("1970+", after)) => Self::UNIX_EPOCH.checked_add(Duration::from_text(after)?),
            Some(("1970-", before)) => Self::UNIX_EPOCH.checked_sub(Duration::from_text(before)?),
            _ => None,
        };
        time.ok_or_else(|| expected("a `SystemTime`"))
    }
}

impl<T: Value> Value for Option<T> {
    fn to_text(&self) -> Result<String, ValueError> {
        self.as_ref().map_or(Ok("None".to_owned()), |value| Ok(format!("Some({})", value.to_text()?)))
    }

    fn from_text(text: &str) -> Result<Self, ValueError> {
        if text == "None" { Ok(None) } else { T::from_text(between(text, "Some(", ")")?).map(Some) }
    }
}

impl<T: Value, E: Value> Value for Result<T, E> {
    fn to_text(&self) -> Result<String, ValueError> {
        Ok(match self {
            Ok(value) => format!("Ok({})", value.to_text()?),
            Err(error) => format!("Err({})", error.to_text()?),
        })
    }

    fn from_text(text: &str) -> Result<Self, ValueError> {
        match between(text, "Err(", ")") {
            Ok(error) => E::from_text(error).map(Err),
            Err(_) => T::from_text(between(text, "Ok(", ")")?).map(Ok),
        }
    }
}

/// An item of a list or a tuple. Its length comes first, so its text needs no escapes.
fn item(value: &impl Value) -> Result<String, ValueError> {
    value.to_text().map(|text| format!("{}:{text},", text.len()))
}

fn take_item<T: Value>(items: &mut &str) -> Result<T, ValueError> {
    let missing = || expected("another item");
    let (length, rest) = items.split_once(':').ok_or_else(missing)?;
    let (text, rest) = rest.split_at_checked(length.parse()?).ok_or_else(missing)?;
    *items = rest.strip_prefix(',').ok_or_else(missing)?;
    T::from_text(text)
}

impl<T: Value> Value for Vec<T> {
    fn to_text(&self) -> Result<String, ValueError> {
        Ok(format!("[{}]", self.iter().map(item).collect::<Result<String, _>>()?))
    }

    fn from_text(text: &str) -> Result<Self, ValueError> {
        let mut items = between(text, "[", "]")?;
        std::iter::from_fn(|| (!items.is_empty()).then(|| take_item(&mut items))).collect()
    }
}

macro_rules! tuples {
    ($(($($T:ident $index:tt),*))*) => {$(
        impl<$($T: Value),*> Value for ($($T,)*) {
            fn to_text(&self) -> Result<String, ValueError> {
                Ok(format!("({})", [$(item(&self.$index)?),*].concat()))
            }

            fn from_text(text: &str) -> Result<Self, ValueError> {
                let mut items = between(text, "(", ")")?;
                let tuple = ($(take_item::<$T>(&mut items)?,)*);
                if items.is_empty() { Ok(tuple) } else { Err(expected("fewer items")) }
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
