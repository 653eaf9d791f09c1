//! The types and places of a generated program, and enough of the borrow checker to keep it valid.

/// Vectors and arrays have at least three elements and slices at least two, so that `% 2` makes an index safe.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Num,
    Item,
    Token,
    Items,
    ItemSlice,
    Nums,
    NumSlice,
    Spare,
    Map,
    Slot,
    Bag,
    State,
    /// Known only to implement `Bump`.
    Opaque,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Num => "usize",
            Self::Item => "Item",
            Self::Token => "Token",
            Self::Items => "Vec<Item>",
            Self::ItemSlice => "[Item]",
            Self::Nums => "[usize; 3]",
            Self::NumSlice => "[usize]",
            Self::Spare => "Option<Item>",
            Self::Map => "BTreeMap<usize, Item>",
            Self::Slot => "Slot",
            Self::Bag => "Bag",
            Self::State => "State",
            Self::Opaque => "impl Bump",
        }
    }

    /// An expression for a new value, made from the number `n`.
    pub fn make(self, n: &str) -> String {
        match self {
            Self::Num => n.to_owned(),
            Self::Item | Self::Opaque => format!("item({n})"),
            Self::Token => format!("token({n})"),
            Self::Items | Self::ItemSlice => format!("items({n})"),
            Self::Nums | Self::NumSlice => format!("[{n}, 4, 5usize]"),
            Self::Spare => format!("Some(item({n}))"),
            Self::Map => format!("map({n})"),
            Self::Slot => format!("slot({n})"),
            Self::Bag => format!("bag({n})"),
            Self::State => format!("State {{ bag: bag(1), turn: {n}, row: items(2) }}"),
        }
    }

    /// The types whose `&mut` may be passed for a `&mut` to this one. The first is that of `make`.
    pub fn sources(self) -> Vec<Self> {
        match self {
            Self::ItemSlice => vec![Self::Items, self],
            Self::NumSlice => vec![Self::Nums, self],
            Self::Opaque => vec![Self::Item, Self::Bag],
            _ => vec![self],
        }
    }

    pub fn element(self) -> Option<Self> {
        match self {
            Self::Items | Self::ItemSlice => Some(Self::Item),
            Self::Nums | Self::NumSlice => Some(Self::Num),
            _ => None,
        }
    }

    fn fields(self) -> &'static [(&'static str, Self)] {
        match self {
            Self::Item => &[("n", Self::Num)],
            Self::Token => &[("0", Self::Num)],
            Self::State => &[("bag", Self::Bag), ("turn", Self::Num), ("row", Self::Items)],
            Self::Bag => &[
                ("count", Self::Num),
                ("top", Self::Item),
                ("boxed", Self::Item),
                ("wrapped", Self::Item),
                ("items", Self::Items),
                ("nums", Self::Nums),
                ("spare", Self::Spare),
                ("map", Self::Map),
                ("slot", Self::Slot),
            ],
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone)]
pub struct Place {
    /// As a method's receiver. `#` stands for an index that is yet to be picked.
    pub text: String,
    pub ty: Type,
    pub access: Access,
    /// Whether `text` is a reference, a box or a `Wrapped`, and so needs a `*`.
    pub is_pointer: bool,
    /// The path up to the first index. Two places overlap if one key starts with the other.
    key: String,
}

impl Place {
    pub fn owned(name: &str, ty: Type, access: Access) -> Self {
        Self { text: name.to_owned(), ty, access, is_pointer: false, key: format!("{name}.") }
    }

    pub fn behind(name: &str, ty: Type, access: Access) -> Self {
        Self { is_pointer: true, ..Self::owned(name, ty, access) }
    }

    pub fn value(&self) -> String {
        format!("{}{}", if self.is_pointer { "*" } else { "" }, self.text)
    }

    pub fn is_variable(&self) -> bool {
        !self.text.contains(['.', '['])
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.key.starts_with(&other.key) || other.key.starts_with(&self.key)
    }

    /// This place and all the places inside it.
    pub fn parts(&self) -> Vec<Self> {
        let fields = self.ty.fields().iter().map(|&(field, ty)| Self {
            text: format!("{}.{field}", self.text),
            ty,
            access: self.access,
            is_pointer: field == "boxed" || field == "wrapped",
            key: if self.text.contains('[') { self.key.clone() } else { format!("{}{field}.", self.key) },
        });
        let element = self.ty.element().map(|ty| Self {
            text: format!("{}[#]", self.text),
            ty,
            is_pointer: false,
            ..self.clone()
        });
        [self.clone()].into_iter().chain(fields.chain(element).flat_map(|part| part.parts())).collect()
    }
}

#[derive(Default)]
pub struct Scope {
    pub variables: Vec<Place>,
    pub loans: Vec<(Place, Access)>,
}

impl Scope {
    pub fn allows(&self, place: &Place, access: Access) -> bool {
        let conflicts =
            |(lent, how): &(Place, Access)| lent.overlaps(place) && (access == Access::Write || *how == Access::Write);
        (access == Access::Read || place.access == Access::Write) && !self.loans.iter().any(conflicts)
    }

    pub fn places(&self, types: &[Type], access: Access) -> Vec<Place> {
        let parts = self.variables.iter().flat_map(Place::parts);
        parts.filter(|place| types.contains(&place.ty) && self.allows(place, access)).collect()
    }
}
