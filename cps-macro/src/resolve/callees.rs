//! Which functions in sight a call may reach.
//!
//! For a method this is a guess from the receiver's evident type. A wrong guess gives a plain function the hidden
//! argument, or leaves it off a shifting one. So it shows as a wrong number of arguments, never as a wrong program.

use super::Resolved;
use crate::collect::{Function, OwnerKind, impl_head};
use crate::ids::FunctionId;
use crate::std_names;
use crate::syntax::{is_capitalised, name_of};
use crate::ty::Ty;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::{ExprPath, Type, TypePath};

impl Resolved {
    /// The functions that a path names in `caller`: `f`, `module::f`, `Type::f`, `Trait::f` or `<Type as Trait>::f`.
    pub(super) fn functions_at(&self, path: &ExprPath, caller: &Function) -> Vec<FunctionId> {
        let names: Vec<String> = path.path.segments.iter().map(|segment| name_of(&segment.ident)).collect();
        let (name, before) = names.split_last().expect("a path has a segment");
        let owner = match (&path.qself, before.last()) {
            (_, Some(owner)) if self.index.traits.contains_key(owner) => Ty::Bounded(vec![owner.clone()]),
            (Some(qualified), _) => self.read_type(&qualified.ty, caller),
            (None, Some(owner)) if is_capitalised(owner) || std_names::is_primitive(owner) => {
                let segments = path.path.segments.iter().take(before.len()).cloned().collect();
                let path = syn::Path { leading_colon: None, segments };
                self.read_type(&Type::Path(TypePath { qself: None, path }), caller)
            }
            _ if path.path.leading_colon.is_some() => return Vec::new(),
            _ => return self.index.functions(caller.body_scope, &names),
        };
        self.methods_among(self.index.methods.get(name).cloned().unwrap_or_default(), name, &owner)
    }

    /// The methods that `receiver.name(…)` may call, with this many arguments if that is known.
    pub(super) fn methods_on(&self, receiver: &Ty, name: &str, arguments: Option<usize>) -> Vec<FunctionId> {
        let mut candidates = self.index.methods.get(name).cloned().unwrap_or_default();
        candidates.retain(|&method| {
            let signature = &self.functions[method].signature;
            signature.receiver().is_some() && arguments.is_none_or(|count| signature.inputs.len() == count + 1)
        });
        // `impl Trait for Box<T>` comes before what `T` has.
        let direct = self.methods_among(candidates.clone(), name, receiver.without_references());
        let found =
            if direct.is_empty() { self.methods_among(candidates.clone(), name, receiver.target()) } else { direct };
        match receiver.target() {
            Ty::Named(owner, parts) if found.is_empty() && (owner == "Vec" || owner == "String") => {
                let slice = Ty::named(if owner == "Vec" { "[]" } else { "str" }, parts.clone());
                self.methods_among(candidates, name, &slice)
            }
            // It may dereference to a type in sight, or the evidence may be too loose.
            Ty::Named(owner, _) if found.is_empty() && !std_names::is_container(owner) => {
                let derefs = self.index.implements(owner, "Deref");
                let is_foreign = !self.index.types.contains_key(owner);
                if derefs || is_foreign && owner.ends_with("Guard") {
                    self.methods_among(candidates, name, &Ty::Unknown)
                } else {
                    found
                }
            }
            _ => found,
        }
    }

    /// Whether a type of this name is declared in sight, or has an `impl` in sight.
    pub(super) fn has_methods(&self, name: &str) -> bool {
        let is_its_method = |Function { owner, .. }: &Function| {
            owner.self_type.as_ref().and_then(|ty| impl_head(ty, &owner.generics)).is_some_and(|head| head == name)
        };
        !std_names::is_container(name)
            && (self.index.types.contains_key(name) || self.functions.values().any(is_its_method))
    }

    /// Those of the `candidates` that `ty` has. Its own methods come before those of its traits.
    fn methods_among(&self, mut candidates: Vec<FunctionId>, name: &str, ty: &Ty) -> Vec<FunctionId> {
        let is_inherent = |&method: &FunctionId| self.functions[method].owner.trait_name.is_none();
        candidates.retain(|&method| {
            let owner = &self.functions[method].owner;
            let head = owner.self_type.as_ref().map(|ty| impl_head(ty, &owner.generics));
            let is_blanket = head == Some(None) && !std_names::is_standard(name);
            match (ty, owner.kind) {
                (Ty::Unknown, _) => !std_names::is_standard(name),
                (Ty::Named(own, _), OwnerKind::Unseen) => own == "Self",
                (Ty::Named(own, _), OwnerKind::Trait) => {
                    owner.trait_name.as_ref().is_some_and(|name| self.index.implements(own, name))
                }
                (Ty::Named(own, _), _) => is_blanket || head.flatten().is_some_and(|head| head == *own),
                (Ty::Primitive, OwnerKind::Trait) => !std_names::is_standard(name),
                (Ty::Primitive, _) => is_blanket || head.flatten().is_some_and(|head| std_names::is_primitive(&head)),
                (Ty::Bounded(traits), _) => {
                    let has = |name: &String| traits.iter().any(|bound| self.extends(bound, name, 0));
                    is_blanket || owner.trait_name.as_ref().is_some_and(has) || head.flatten().as_ref().is_some_and(has)
                }
                _ => false,
            }
        });
        if matches!(ty, Ty::Named(..)) && candidates.iter().any(is_inherent) {
            candidates.retain(is_inherent);
        }
        candidates
    }

    pub fn extends(&self, subtrait: &str, supertrait: &str, depth: usize) -> bool {
        let mut parents = self.index.traits.get(subtrait).into_iter().flatten();
        subtrait == supertrait
            || depth < self.index.traits.len() && parents.any(|parent| self.extends(parent, supertrait, depth + 1))
    }

    /// The functions that `name(…)` at `trees[at]` may call, going by the tokens alone.
    pub fn functions_in_tokens(&self, trees: &[TokenTree], at: usize, caller: &Function) -> Vec<FunctionId> {
        let (TokenTree::Ident(name), Some(TokenTree::Group(arguments))) = (&trees[at], trees.get(at + 1)) else {
            return Vec::new();
        };
        let before = |back: usize| at.checked_sub(back).map(|at| trees[at].to_string()).unwrap_or_default();
        let name = name_of(name);
        if arguments.delimiter() != Delimiter::Parenthesis || before(1) == "$" || before(1) == "fn" {
            Vec::new()
        } else if before(1) == "." && before(2) != "." {
            self.methods_on(&if before(2) == "self" { self.self_type(caller) } else { Ty::Unknown }, &name, None)
        } else if before(1) == ":" && before(2) == ":" {
            syn::parse_str(&format!("{}::r#{name}", before(3)))
                .map(|path| self.functions_at(&path, caller))
                .unwrap_or_default()
        } else {
            self.index.functions(caller.body_scope, &[name])
        }
    }

    /// The functions that a macro's tokens seem to call, outside resets.
    pub fn functions_called_in(&self, tokens: &TokenStream, caller: &Function) -> Vec<FunctionId> {
        let trees: Vec<TokenTree> = tokens.clone().into_iter().collect();
        let of_tree = |(at, tree): (usize, &TokenTree)| match tree {
            TokenTree::Group(_) if at >= 2 && trees[at - 2].to_string() == "reset" => Vec::new(),
            TokenTree::Group(group) => self.functions_called_in(&group.stream(), caller),
            _ => self.functions_in_tokens(&trees, at, caller),
        };
        trees.iter().enumerate().flat_map(of_tree).collect()
    }
}
