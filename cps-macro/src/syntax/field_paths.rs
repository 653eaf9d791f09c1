//! Places that are made of a variable and its fields.

use super::{bare, marks, place_root, projected};
use crate::ids::VariableId;
use syn::Expr;

/// The variable and the fields of `variable.a.b`.
pub fn field_path(place: &Expr) -> Option<(VariableId, Vec<&syn::Member>)> {
    let Expr::Field(field) = bare(place) else { return Some((marks::variable(place)?, Vec::new())) };
    let (root, mut fields) = field_path(&field.base)?;
    fields.push(&field.member);
    Some((root, fields))
}

/// The variable and the fields that a place starts with, up to its first index. Dereferences are left out.
#[derive(Clone)]
pub struct FieldPath {
    pub root: VariableId,
    fields: Vec<syn::Member>,
}

impl FieldPath {
    pub fn whole(root: VariableId) -> Self {
        Self { root, fields: Vec::new() }
    }

    pub fn around(place: &Expr) -> Option<Self> {
        let mut fields = Vec::new();
        for step in std::iter::successors(Some(place), |place| projected(place)) {
            match bare(step) {
                Expr::Field(field) => fields.insert(0, field.member.clone()),
                Expr::Index(_) => fields.clear(),
                _ => {}
            }
        }
        Some(Self { root: marks::variable(place_root(place))?, fields })
    }

    /// Whether one of the two places holds the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.root == other.root && self.fields.iter().zip(&other.fields).all(|(own, other)| own == other)
    }
}
