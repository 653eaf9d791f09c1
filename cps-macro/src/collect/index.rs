//! [`Index`]: the names that the annotated item declares and imports, and what a path means among them.
//!
//! Functions are found by their paths, through modules and `use`. Types, traits and macros are found by their last name
//! alone.

use super::{Owner, OwnerKind};
use crate::ids::{FunctionId, ScopeId, Table};
use crate::std_names::{is_in_prelude, is_standard_crate};
use crate::syntax::{bare_type, is_capitalised, last_name, name_of};
use std::collections::HashMap;
use syn::{Fields, Generics, Item, ItemMacro, Signature, Type, UseTree};

/// How many imports a path may go through. This ends cycles of globs.
const LONGEST_IMPORT_CHAIN: usize = 8;

#[derive(Clone, Default)]
pub struct Index {
    scopes: Table<ScopeId, Scope>,
    /// Functions of impls and traits, by name.
    pub methods: HashMap<String, Vec<FunctionId>>,
    pub types: HashMap<String, TypeInfo>,
    /// For each trait, its supertraits.
    pub traits: HashMap<String, Vec<String>>,
    /// A trait, and the type that implements it; `None` for a blanket `impl`.
    pub impls: Vec<(String, Option<String>)>,
    /// The traits that follow a `dyn`.
    pub objects: Vec<String>,
    /// Constants and statics.
    pub values: HashMap<String, Type>,
    /// Each `macro_rules!`, and where it is defined. Definitions that share a name are joined into one.
    pub macros: HashMap<String, (ScopeId, ItemMacro)>,
    /// The macros that are defined more than once.
    pub redefined_macros: Vec<String>,
}

/// A module, or the body of a function.
#[derive(Clone, Default)]
struct Scope {
    parent: Option<ScopeId>,
    module_name: Option<String>,
    functions: HashMap<String, Vec<FunctionId>>,
    modules: HashMap<String, ScopeId>,
    /// A name, or `None` for a glob, and the path that it stands for.
    imports: Vec<(Option<String>, Vec<String>)>,
}

/// A struct, an enum or a type alias.
#[derive(Clone)]
pub struct TypeInfo {
    pub scope: ScopeId,
    pub generics: Generics,
    /// The name and the fields of each variant. A struct has one, named as the struct is.
    pub variants: Vec<(String, Fields)>,
    /// For `type Name = …;`, what it stands for.
    pub alias: Option<Type>,
}

impl Index {
    pub fn add_scope(&mut self, parent: Option<ScopeId>, module_name: Option<String>) -> ScopeId {
        let id = self.scopes.next_id();
        if let (Some(parent), Some(name)) = (parent, &module_name) {
            self.scopes[parent].modules.insert(name.clone(), id);
        }
        self.scopes.push(Scope { parent, module_name, ..Scope::default() })
    }

    /// Whether a path that starts with this name may end at an item in sight.
    pub fn may_lead_into_sight(&self, first: &str) -> bool {
        let is_relative = |name: &str| {
            ["crate", "self", "super"].contains(&name) || self.scopes.values().any(|it| it.modules.contains_key(name))
        };
        let mut imports = self.scopes.values().flat_map(|scope| &scope.imports);
        is_relative(first) || imports.any(|(name, path)| name.as_deref() == Some(first) && is_relative(&path[0]))
    }

    pub fn add_function(&mut self, scope: ScopeId, signature: &Signature, owner: &Owner, id: FunctionId) {
        let name = name_of(&signature.ident);
        if owner.kind != OwnerKind::None {
            self.methods.entry(name.clone()).or_default().push(id);
        }
        if matches!(owner.kind, OwnerKind::None | OwnerKind::Unseen) && signature.receiver().is_none() {
            self.scopes[scope].functions.entry(name).or_default().push(id);
        }
    }

    pub fn add_item(&mut self, scope: ScopeId, item: &Item) {
        let mut add_type = |ident, generics: &Generics, variants, alias| {
            self.types.insert(name_of(ident), TypeInfo { scope, generics: generics.clone(), variants, alias });
        };
        match item {
            Item::Struct(it) => add_type(&it.ident, &it.generics, vec![(name_of(&it.ident), it.fields.clone())], None),
            Item::Enum(it) => {
                let variants = it.variants.iter().map(|variant| (name_of(&variant.ident), variant.fields.clone()));
                add_type(&it.ident, &it.generics, variants.collect(), None);
            }
            Item::Type(it) => add_type(&it.ident, &it.generics, Vec::new(), Some((*it.ty).clone())),
            Item::Trait(it) => _ = self.traits.insert(name_of(&it.ident), trait_names(&it.supertraits)),
            Item::Const(it) => _ = self.values.insert(name_of(&it.ident), (*it.ty).clone()),
            Item::Static(it) => _ = self.values.insert(name_of(&it.ident), (*it.ty).clone()),
            Item::Impl(it) => {
                let implemented = it.trait_.iter().map(|(_, path, _)| last_name(path));
                self.impls.extend(implemented.map(|name| (name, impl_head(&it.self_ty, &it.generics))));
            }
            Item::Macro(it) => self.add_macro(scope, it.clone()),
            Item::Use(it) => self.add_imports(scope, &it.tree, Vec::new()),
            _ => {}
        }
    }

    fn add_macro(&mut self, mut scope: ScopeId, mut definition: ItemMacro) {
        let Some(name) = definition.ident.as_ref().map(name_of) else { return };
        if let Some((other_scope, other)) = self.macros.remove(&name) {
            definition.mac.tokens.extend(other.mac.tokens);
            scope = if self.is_module(other_scope) { other_scope } else { scope };
            self.redefined_macros.push(name.clone());
        }
        self.macros.insert(name, (scope, definition));
    }

    fn add_imports(&mut self, scope: ScopeId, tree: &UseTree, mut path: Vec<String>) {
        let (imported, name) = match tree {
            UseTree::Path(step) => {
                path.push(name_of(&step.ident));
                return self.add_imports(scope, &step.tree, path);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_imports(scope, tree, path.clone()));
            }
            UseTree::Glob(_) => return self.scopes[scope].imports.push((None, path)),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(name_of(&rename.rename))),
        };
        if imported != "self" {
            path.push(name_of(imported));
        }
        self.scopes[scope].imports.push((name.or_else(|| path.last().cloned()), path));
    }

    /// Whether a type of this name is declared in sight, or imported from outside the standard library.
    pub fn is_users_type(&self, name: &str) -> bool {
        let mut imports = self.scopes.values().flat_map(|scope| &scope.imports);
        self.types.contains_key(name)
            || imports.any(|(imported, path)| imported.as_deref() == Some(name) && !is_standard_crate(&path[0]))
    }

    /// Whether a scope is a module, rather than the body of a function or what lies around the annotated item.
    pub fn is_module(&self, scope: ScopeId) -> bool {
        self.scopes[scope].module_name.is_some()
    }

    pub fn implements(&self, type_name: &str, trait_name: &str) -> bool {
        self.impls.iter().any(|(name, head)| name == trait_name && head.as_deref().is_none_or(|head| head == type_name))
    }

    /// The free functions that `path` names in `scope`: several if `#[cfg]` chooses between them.
    pub fn functions(&self, scope: ScopeId, path: &[String]) -> Vec<FunctionId> {
        self.find(scope, path, 0, &|scope, name| scope.functions.get(name).cloned()).unwrap_or_default()
    }

    /// The module that `path` names in `scope`.
    fn module(&self, scope: ScopeId, path: &[String], depth: usize) -> Option<ScopeId> {
        let (name, before) = path.split_last()?;
        let start =
            || if before.is_empty() { Some(self.enclosing_module(scope)) } else { self.module(scope, before, depth) };
        let outermost = self.scopes.values().next()?.modules.get(name).copied();
        match name.as_str() {
            "self" => start(),
            "super" => Some(self.enclosing_module(self.scopes[start()?].parent?)),
            // The attribute does not know its own path, so any from `crate` that ends in its name will do.
            _ if before.first().is_some_and(|first| first == "crate") && outermost.is_some() => outermost,
            _ => self.find(scope, path, depth, &|scope, name| scope.modules.get(name).copied()),
        }
    }

    /// Rewrites the path of a type that is written in `from`, so that it names the same in `to`.
    pub fn repath(&self, path: &mut syn::Path, from: ScopeId, to: ScopeId) {
        let ancestors = |scope| -> Vec<ScopeId> {
            std::iter::successors(Some(self.enclosing_module(scope)), |&scope| {
                Some(self.enclosing_module(self.scopes[scope].parent?))
            })
            .collect()
        };
        let (origin, here) = (ancestors(from), ancestors(to));
        let names: Vec<String> = path.segments.iter().map(|segment| name_of(&segment.ident)).collect();
        let (ups, own) = (names.iter().take_while(|name| *name == "super").count(), usize::from(names[0] == "self"));
        let ups = ups.min(origin.len() - 1);
        let (base, name) = (origin[ups], &names[ups + own]);
        let declared =
            self.types.get(name).map(|info| self.enclosing_module(info.scope)).filter(|_| names.len() == ups + own + 1);
        let scope = &self.scopes[base];
        let is_imported = scope.imports.iter().any(|(imported, _)| {
            imported.as_ref().map_or(is_capitalised(name) && !is_in_prelude(name), |it| it == name)
        });
        let is_relative = ups + own > 0 || scope.modules.contains_key(name) || is_imported && here.contains(&base);
        let Some(home) =
            declared.or(is_relative.then_some(base)).filter(|_| origin[0] != here[0] && path.leading_colon.is_none())
        else {
            return;
        };
        let home = ancestors(home);
        let up = here.iter().take_while(|scope| !home.contains(scope)).map(|_| "super");
        let down: Vec<&str> = home
            .iter()
            .take_while(|scope| !here.contains(scope))
            .filter_map(|&scope| self.scopes[scope].module_name.as_deref())
            .collect();
        let prefix =
            up.chain(down.into_iter().rev()).map(|name| syn::Ident::new(name, proc_macro2::Span::call_site()).into());
        path.segments = prefix.chain(path.segments.iter().skip(ups + own).cloned()).collect();
    }

    fn enclosing_module(&self, scope: ScopeId) -> ScopeId {
        match self.scopes[scope].parent {
            Some(parent) if !self.is_module(scope) => self.enclosing_module(parent),
            _ => scope,
        }
    }

    /// What `path` names in the scope `id`, where `get` looks a name up in one scope. `depth` counts the imports that
    /// have been followed.
    fn find<T>(
        &self,
        id: ScopeId,
        path: &[String],
        depth: usize,
        get: &dyn Fn(&Scope, &str) -> Option<T>,
    ) -> Option<T> {
        let (name, before) = path.split_last().filter(|_| depth < LONGEST_IMPORT_CHAIN)?;
        let alone = std::slice::from_ref(name);
        if !before.is_empty() {
            return self.find(self.module(id, before, depth + 1)?, alone, depth, get);
        }
        let scope = &self.scopes[id];
        get(scope, name).or_else(|| {
            if let Some((_, path)) = scope.imports.iter().find(|(imported, _)| imported.as_ref() == Some(name)) {
                return self.find(id, path, depth + 1, get);
            }
            let globs =
                scope.imports.iter().filter(|(imported, path)| imported.is_none() && path.first() != Some(name));
            let mut modules = globs.filter_map(|(_, path)| self.module(id, path, depth + 3));
            modules
                .find_map(|module| self.find(module, alone, depth + 1, get))
                .or_else(|| self.find(scope.parent.filter(|_| !self.is_module(id))?, alone, depth, get))
        })
    }
}

pub fn trait_names<'a>(bounds: impl IntoIterator<Item = &'a syn::TypeParamBound>) -> Vec<String> {
    let name = |bound: &syn::TypeParamBound| match bound {
        syn::TypeParamBound::Trait(bound) => Some(last_name(&bound.path)),
        _ => None,
    };
    bounds.into_iter().filter_map(name).collect()
}

/// The name of the type that an `impl` is for, or `None` if it is for any.
pub fn impl_head(ty: &Type, generics: &Generics) -> Option<String> {
    match bare_type(ty) {
        Type::Reference(reference) => impl_head(&reference.elem, generics),
        Type::Path(path) if generics.type_params().any(|parameter| path.path.is_ident(&parameter.ident)) => None,
        Type::Path(path) => Some(last_name(&path.path)),
        Type::TraitObject(object) => trait_names(&object.bounds).into_iter().next(),
        Type::Slice(_) | Type::Array(_) => Some("[]".to_owned()),
        Type::Tuple(_) => Some("()".to_owned()),
        _ => None,
    }
}
