//! Any type of `serde` as a value in a journal.

use super::value::between;
use super::{Value, ValueError};
use serde::de::value::{Error, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, Serialize, forward_to_deserialize_any};
use std::cell::Cell;

/// Lets a journal hold any type that `serde` can write as JSON and read back.
///
/// The name of a struct or an enum is recorded too, so that `Euros(5)` is never read as `Cents(5)`. To rename the type
/// and still read older journals, give it `#[serde(rename = "OldName")]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T: Serialize + DeserializeOwned> Value for Json<T> {
    fn to_text(&self) -> Result<String, ValueError> {
        let json = serde_json::to_string(&self.0)?;
        Ok(match name_of::<T>() {
            Some(name) => format!("Json<{name}>({json})"),
            None => format!("Json({json})"),
        })
    }

    fn from_text(text: &str) -> Result<Self, ValueError> {
        let json = match text.strip_prefix("Json<").and_then(|rest| rest.strip_suffix(')')?.split_once(">(")) {
            None => between(text, "Json(", ")")?,
            Some((found, json)) => match name_of::<T>() {
                Some(name) if name != found => return Err(format!("expected `{name}`, found `{found}`").into()),
                _ => json,
            },
        };
        Ok(Self(serde_json::from_str(json)?))
    }
}

/// What `serde` calls the struct or enum that `T` is, or holds in options and lists. Unlike `std::any::type_name`, it
/// changes neither with the compiler nor when the type moves to another module.
fn name_of<T: DeserializeOwned>() -> Option<&'static str> {
    let name = Cell::new(None);
    // It ends in an error, since there is no data to give.
    let _ = T::deserialize(NameFinder { name: &name, depth: 0 });
    name.get()
}

/// Offers no data, but notes the name that a type gives when it asks for its own.
struct NameFinder<'n> {
    name: &'n Cell<Option<&'static str>>,
    depth: u8,
}

impl NameFinder<'_> {
    fn stop<T>(self, name: Option<&'static str>) -> Result<T, Error> {
        self.name.set(name);
        Err(Error::custom("no data"))
    }

    /// A type can be a list of itself and have no name, so the search must end somewhere.
    fn inside(self) -> Result<Self, Error> {
        if self.depth < 8 { Ok(Self { depth: self.depth + 1, ..self }) } else { self.stop(None) }
    }
}

macro_rules! named {
    ($($method:ident($($Other:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, name: &'static str, $(_: $Other,)* _: V) -> Result<V::Value, Error> {
            self.stop(Some(name))
        }
    )*};
}

impl<'de> Deserializer<'de> for NameFinder<'_> {
    type Error = Error;

    named! {
        deserialize_unit_struct() deserialize_newtype_struct() deserialize_tuple_struct(usize)
        deserialize_struct(&[&str]) deserialize_enum(&[&str])
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.inside()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::once(self.inside()?)))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.stop(None)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit tuple map identifier ignored_any
    }
}

impl IntoDeserializer<'_> for NameFinder<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
