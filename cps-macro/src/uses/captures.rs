//! Whether a closure can be made later than it is written.

use crate::ids::FunctionId;
use crate::resolve::Resolved;
use crate::syntax::marks::variable;
use crate::syntax::{FieldPath, field_path, search};
use crate::ty::Ty;
use syn::Expr;

/// Whether `body` may replace a `&` that the closure reads through, after the closure has been made.
///
/// Rust allows that, as `|| text.len()` captures `*text` and not `text`. A closure made later would see the new target.
pub fn sees_replaced_reference(program: &Resolved, function: FunctionId, closure: &Expr, body: &Expr) -> bool {
    let (mut replaced, mut is_made) = (Vec::new(), false);
    search(body, |part| {
        match part {
            _ if part == closure && !is_made => {
                (replaced, is_made) = (Vec::new(), true);
                return false;
            }
            Expr::Assign(assign) if field_path(&assign.left).is_some() => replaced.push(&*assign.left),
            Expr::Reference(it) if it.mutability.is_some() && variable(&it.expr).is_some() => replaced.push(&*it.expr),
            _ => {}
        }
        true
    });
    let may_be_reference = |place: &&Expr| {
        matches!(program.type_of(place, &program.functions[function]), Ty::Shared(_) | Ty::Like(_) | Ty::Unknown)
    };
    let replaced: Vec<_> = replaced.into_iter().filter(may_be_reference).filter_map(FieldPath::around).collect();
    let mut is_seen = false;
    search(closure, |part| {
        let Some(read) = FieldPath::around(part).filter(|_| field_path(part).is_some()) else { return true };
        is_seen |= replaced.iter().any(|place| place.overlaps(&read));
        false
    });
    is_seen
}
