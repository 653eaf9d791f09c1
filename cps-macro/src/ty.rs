//! [`Ty`]: a type as far as the source shows it.
//!
//! A macro is given no types. It can read annotations and literals, and guess from names; but a user's own type may be
//! called `u32`. So where a wrong `Ty` would change what a program does, the pass that relies on it adds code from
//! `checks` that has `rustc` confirm it.

#[derive(Clone, Default, PartialEq)]
pub enum Ty {
    #[default]
    Unknown,
    /// A number, `bool`, `char` or `()`.
    Primitive,
    Never,
    /// `&T`.
    Shared(Box<Ty>),
    /// `&mut T`.
    Mutable(Box<Ty>),
    /// A type's name and its arguments. Slices and arrays are named `[]`, tuples `()` and ranges `..`. `_` is some
    /// standard wrapper or iterator.
    Named(String, Vec<Ty>),
    /// A type parameter, `dyn` or `impl`, with the traits that it has.
    Bounded(Vec<String>),
    /// This type, or a reference to it.
    Like(Box<Ty>),
}

impl Ty {
    pub fn named(name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::Named(name.to_owned(), arguments.into_iter().collect())
    }

    /// A function pointer, which is copied as a reference is.
    pub fn function() -> Self {
        Self::Shared(Box::new(Self::named("fn", [])))
    }

    /// This type, or a reference to it.
    pub fn like(self) -> Self {
        if self == Self::Unknown { self } else { Self::Like(Box::new(self)) }
    }

    pub fn is_primitive(&self) -> bool {
        *self == Self::Primitive
    }

    /// Whether it is `Copy`, unless a name has misled.
    pub fn is_copy(&self) -> bool {
        matches!(self, Self::Primitive | Self::Shared(_))
    }

    /// As [`is_copy`](Self::is_copy), and also for an `Option` or a tuple of such types.
    pub fn holds_copies(&self) -> bool {
        match self {
            Self::Named(name, parts) if name == "Option" || name == "()" => {
                !parts.is_empty() && parts.iter().all(Self::holds_copies)
            }
            _ => self.is_copy(),
        }
    }

    /// Whether it is a number or a reference, so that dropping it does nothing.
    pub fn has_no_drop(&self) -> bool {
        match self {
            Self::Like(inner) => inner.has_no_drop(),
            _ => self.is_copy() || matches!(self, Self::Mutable(_)),
        }
    }

    /// Whether it borrows nothing and has no destructor that a program could notice, as `Vec<String>`.
    pub fn is_plain_data(&self) -> bool {
        match self {
            Self::Named(name, contents) if is_container(name) || name == "()" => {
                (name == "String" || !contents.is_empty()) && contents.iter().all(Self::is_plain_data)
            }
            _ => *self == Self::Primitive,
        }
    }

    pub fn is_collection(&self) -> bool {
        matches!(self.without_references(), Self::Named(name, _) if is_container(name) && name != "Box")
    }

    /// Whether dereferencing it runs no code but the standard library's.
    pub fn has_standard_steps(&self) -> bool {
        let value = self.without_references();
        value.is_primitive() || value.is_collection() || matches!(value, Self::Named(name, _) if name == "str")
    }

    pub fn without_references(&self) -> &Self {
        match self {
            Self::Shared(inner) | Self::Mutable(inner) | Self::Like(inner) => inner.without_references(),
            _ => self,
        }
    }

    /// What a method call or field access finds behind references and smart pointers.
    pub fn target(&self) -> &Self {
        match self.without_references() {
            Self::Named(name, inner) if is_pointer(name) => inner.first().map_or(&Self::Unknown, Self::target),
            other => other,
        }
    }

    /// The `T` of a standard container, wrapper or iterator of `T`s; for a map, its values. It may be reached by
    /// reference.
    pub fn content(&self) -> Self {
        let content = match self.target() {
            Self::Named(name, arguments) if name.ends_with("Map") => arguments.get(1),
            Self::Named(name, arguments) if name != "()" => arguments.first(),
            _ => None,
        };
        content.cloned().unwrap_or_default().like()
    }

    /// The type of a variable that a pattern binds to a part of this type: through a reference, it is a reference too.
    pub fn part(&self, part: Self) -> Self {
        match self {
            Self::Named(name, _) if name != "_" => part,
            Self::Shared(_) => Self::Shared(Box::new(part)),
            _ => part.like(),
        }
    }

    /// What a `for` loop over this type gives.
    pub fn item(&self) -> Self {
        match (self, self.target()) {
            (_, Self::Named(name, _)) if name.ends_with("Map") => Self::named("()", [Self::Unknown, self.content()]),
            (Self::Named(name, bounds), _) if name == ".." && bounds[..] == [Self::Primitive] => Self::Primitive,
            (Self::Shared(items), _) if matches!(&**items, Self::Named(name, _) if is_container(name)) => {
                self.part(self.content())
            }
            _ => self.content(),
        }
    }

    /// What `Some(x)` or `Ok(x)` binds, when it matches this type.
    pub fn payload(&self) -> Self {
        match self {
            Self::Named(name, contents) if name == "Option" || name == "Result" => {
                contents.first().cloned().unwrap_or_default()
            }
            _ => self.part(self.content()),
        }
    }
}

/// The standard types that method calls see through.
pub fn is_pointer(name: &str) -> bool {
    matches!(name, "Box" | "Rc" | "Arc" | "Ref" | "RefMut" | "RefCell" | "MutexGuard" | "Pin" | "Cow")
}

/// The standard types that borrow, or have a destructor that anyone could notice, only if their contents do.
pub fn is_container(name: &str) -> bool {
    let names = "String Vec VecDeque BTreeMap BTreeSet HashMap HashSet BinaryHeap Option Result Box []";
    names.split(' ').any(|container| container == name)
}
