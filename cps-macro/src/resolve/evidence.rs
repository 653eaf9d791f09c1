//! What the source shows of an expression's type. A macro has no types, so this is often nothing.
//!
//! It goes by names, and a user's type may be called `u32`. Where a wrong answer would change what a program does, the
//! pass that asks has `rustc` check it.

use super::habits;
use crate::collect::{TypeInfo, is_standard_crate, trait_names};
use crate::program::{Function, OwnerKind, Program};
use crate::syntax::macros::{self, Kind};
use crate::syntax::marks::variable;
use crate::syntax::operators::Operator;
use crate::syntax::{bare, bare_type, is_capitalised, last_name, name_of, tails, type_arguments};
use syn::{BinOp, Expr, ExprCall, ExprMethodCall, FnArg, Lit, Member, Path, ReturnType, Type, UnOp, WherePredicate};

/// How deep aliases and fields are followed. This ends their cycles.
const DEEPEST: usize = 6;

#[derive(Clone, Default, PartialEq)]
pub enum Ty {
    #[default]
    Unknown,
    /// A number, `bool`, `char` or `()`.
    Primitive,
    Never,
    Shared(Box<Ty>),
    Mutable(Box<Ty>),
    /// Slices and arrays are named `[]`, tuples `()` and ranges `..`. `_` is some standard wrapper or iterator.
    Named(String, Vec<Ty>),
    /// A type parameter, `dyn` or `impl`, with the traits that it has.
    Bounded(Vec<String>),
    /// This type, or a reference to it.
    Like(Box<Ty>),
}

/// The types that a declaration's names stand for.
type Bindings = Vec<(String, Ty)>;

impl Ty {
    fn named(name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::Named(name.to_owned(), arguments.into_iter().collect())
    }

    /// A function pointer, which is copied as a reference is.
    pub fn function() -> Self {
        Self::Shared(Box::new(Self::named("fn", [])))
    }

    pub fn like(self) -> Self {
        if self == Self::Unknown { self } else { Self::Like(Box::new(self)) }
    }

    pub fn is_primitive(&self) -> bool {
        *self == Self::Primitive
    }

    /// `Copy`, unless a name has misled.
    pub fn is_copy(&self) -> bool {
        matches!(self, Self::Primitive | Self::Shared(_))
    }

    /// `Copy` too, as an `Option` or a tuple of what is.
    pub fn holds_copies(&self) -> bool {
        match self {
            Self::Named(name, parts) if name == "Option" || name == "()" => {
                !parts.is_empty() && parts.iter().all(Self::holds_copies)
            }
            _ => self.is_copy(),
        }
    }

    pub fn has_no_drop(&self) -> bool {
        match self {
            Self::Like(inner) => inner.has_no_drop(),
            _ => self.is_copy() || matches!(self, Self::Mutable(_)),
        }
    }

    /// It borrows nothing, and nobody can tell when it is dropped.
    pub fn is_plain_data(&self) -> bool {
        match self {
            Self::Named(name, contents) if habits::is_container(name) || name == "()" => {
                (name == "String" || !contents.is_empty()) && contents.iter().all(Self::is_plain_data)
            }
            _ => *self == Self::Primitive,
        }
    }

    pub fn is_collection(&self) -> bool {
        matches!(self.without_references(), Self::Named(name, _) if habits::is_container(name) && name != "Box")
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
            Self::Named(name, inner) if habits::is_pointer(name) => inner.first().map_or(&Self::Unknown, Self::target),
            other => other,
        }
    }

    /// What is in a standard container, wrapper or iterator.
    pub fn content(&self) -> Self {
        let content = match self.target() {
            Self::Named(name, arguments) if name.ends_with("Map") => arguments.get(1),
            Self::Named(name, arguments) if name != "()" => arguments.first(),
            _ => None,
        };
        content.cloned().unwrap_or_default().like()
    }

    /// A part of a value of this type, as a pattern binds it.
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
            (Self::Shared(items), _) if matches!(&**items, Self::Named(name, _) if habits::is_container(name)) => {
                self.part(self.content())
            }
            _ => self.content(),
        }
    }

    /// What `Some(x)` or `Ok(x)` binds.
    pub fn payload(&self) -> Self {
        match self {
            Self::Named(name, contents) if name == "Option" || name == "Result" => {
                contents.first().cloned().unwrap_or_default()
            }
            _ => self.part(self.content()),
        }
    }
}

impl Program {
    /// Whether a value of this type could hold a borrow.
    pub fn may_borrow(&self, ty: &Ty) -> bool {
        match ty {
            Ty::Named(name, contents) => match self.index.types.get(name) {
                Some(info) => !info.generics.params.is_empty(),
                None if habits::is_container(name) || name == "()" || name == ".." => {
                    name != "String" && contents.is_empty() || contents.iter().any(|content| self.may_borrow(content))
                }
                None => true,
            },
            _ => *ty != Ty::Primitive,
        }
    }

    /// Whether this seems to be a type of the standard library's, whose methods are what their names say.
    fn is_standard(&self, ty: &Ty) -> bool {
        match ty.target() {
            Ty::Named(name, _) if self.index.is_users_type(name) => false,
            Ty::Named(name, _) => habits::is_container(name) || ["str", "_", ".."].contains(&name.as_str()),
            other => other.is_primitive(),
        }
    }

    /// Whether this is a reference, or seems to be plain data. Code that counts on the second has `rustc` check it.
    pub fn seems_to_drop_unseen(&self, ty: &Ty) -> bool {
        match ty {
            Ty::Named(name, parts) => {
                let is_checkable = !self.index.is_users_type(name) && parts.len() <= 4;
                is_checkable && ty.is_plain_data() && parts.iter().all(|part| self.seems_to_drop_unseen(part))
            }
            _ => ty.has_no_drop(),
        }
    }

    /// Reads a type that is written in `function`.
    pub fn read_type(&self, ty: &Type, function: &Function) -> Ty {
        self.read(ty, &self.bindings(function), 0)
    }

    pub fn self_type(&self, function: &Function) -> Ty {
        self.bindings(function).pop().map(|(_, ty)| ty).unwrap_or_default()
    }

    /// A function's type parameters, and last `Self`.
    fn bindings(&self, function: &Function) -> Bindings {
        let owner = &function.owner;
        let mut bindings = Bindings::new();
        let all = [&owner.generics, &function.signature.generics];
        for parameter in all.iter().flat_map(|generics| generics.type_params()) {
            let mut traits = trait_names(&parameter.bounds);
            for predicate in
                all.iter().flat_map(|generics| &generics.where_clause).flat_map(|clause| &clause.predicates)
            {
                if let WherePredicate::Type(bound) = predicate
                    && matches!(&bound.bounded_ty, Type::Path(path) if path.path.is_ident(&parameter.ident))
                {
                    traits.extend(trait_names(&bound.bounds));
                }
            }
            bindings.push((name_of(&parameter.ident), Ty::Bounded(traits)));
        }
        let this = match (&owner.self_type, owner.kind) {
            (Some(ty), _) => self.read(ty, &bindings, 0),
            (_, OwnerKind::Trait) => Ty::Bounded(owner.trait_name.iter().cloned().collect()),
            (_, OwnerKind::Unseen) => Ty::named("Self", []),
            _ => Ty::Unknown,
        };
        bindings.push(("Self".to_owned(), this));
        bindings
    }

    fn read(&self, ty: &Type, bindings: &Bindings, depth: usize) -> Ty {
        let read = |ty| self.read(ty, bindings, depth);
        match bare_type(ty) {
            Type::Reference(to) if to.mutability.is_some() => Ty::Mutable(Box::new(read(&to.elem))),
            Type::Reference(to) => Ty::Shared(Box::new(read(&to.elem))),
            Type::Slice(slice) => Ty::named("[]", [read(&slice.elem)]),
            Type::Array(array) => Ty::named("[]", [read(&array.elem)]),
            Type::Tuple(tuple) if tuple.elems.is_empty() => Ty::Primitive,
            Type::Tuple(tuple) => Ty::named("()", tuple.elems.iter().map(read)),
            Type::BareFn(_) => Ty::function(),
            Type::Never(_) => Ty::Never,
            Type::TraitObject(object) => Ty::Bounded(trait_names(&object.bounds)),
            Type::ImplTrait(opaque) => Ty::Bounded(trait_names(&opaque.bounds)),
            Type::Path(path) if path.qself.is_none() => {
                let first = name_of(&path.path.segments[0].ident);
                if let Some((_, bound)) = bindings.iter().rfind(|(name, _)| *name == first) {
                    return if path.path.segments.len() == 1 { bound.clone() } else { Ty::Unknown };
                }
                let (name, arguments) =
                    (last_name(&path.path), type_arguments(&path.path).map(read).collect::<Vec<_>>());
                let is_odd_number = habits::is_primitive(&name) && first != name && !is_standard_crate(&first);
                if is_odd_number || self.is_namesake(&path.path) {
                    return Ty::Named(format!("{first}::{name}"), arguments);
                }
                match self.index.types.get(&name).filter(|_| path.path.segments.len() == 1 && depth < DEEPEST) {
                    Some(info @ TypeInfo { alias: Some(alias), .. }) => {
                        self.read(alias, &applied(info, &arguments), depth + 1)
                    }
                    None if habits::is_primitive(&name) && !self.index.is_users_type(&name) => Ty::Primitive,
                    _ => Ty::Named(name, arguments),
                }
            }
            _ => Ty::Unknown,
        }
    }

    /// Whether a path such as `net::Stream` leads out of sight, although a `Stream` or its `impl` is in sight.
    fn is_namesake(&self, path: &Path) -> bool {
        let name = last_name(path);
        let is_its_impl = |Function { owner, .. }: &Function| {
            owner.trait_name.is_none()
                && matches!(&owner.self_type, Some(Type::Path(own)) if own.path.segments.len() == 1 && last_name(&own.path) == name)
        };
        path.segments.len() > 1
            && !self.index.may_lead_into_sight(&name_of(&path.segments[0].ident))
            && (self.index.types.contains_key(&name) || self.functions.iter().any(is_its_impl))
    }

    /// The type and variant in sight that a constructor's path names.
    pub fn constructor(&self, path: &Path, function: &Function) -> Option<(String, &TypeInfo, &syn::Fields)> {
        let own = |name: String| match self.self_type(function) {
            Ty::Named(own, _) if name == "Self" => own,
            _ => name,
        };
        let mut names = path.segments.iter().rev().map(|segment| name_of(&segment.ident));
        let variant = own(names.next().filter(|name| is_capitalised(name))?);
        let owner = names.next().filter(|name| is_capitalised(name)).map(own);
        if owner.is_none() && ["Some", "None", "Ok", "Err"].contains(&variant.as_str()) {
            return None;
        }
        let mut found = self.index.types.iter().filter_map(|(name, info)| {
            let (_, fields) = info.variants.iter().find(|(name, _)| *name == variant)?;
            owner.as_ref().is_none_or(|owner| owner == name).then_some((name.clone(), info, fields))
        });
        // A bare name that several enums have is a struct's, or in doubt.
        match (found.next(), found.next()) {
            (only, None) => only,
            _ => {
                self.index.types.get(&variant).and_then(|info| Some((variant.clone(), info, &info.variants.first()?.1)))
            }
        }
    }

    /// A field of a value of type `ty`: of the variant `constructor`, or else of the struct.
    pub fn field_type(&self, ty: &Ty, constructor: Option<&Path>, member: &Member, function: &Function) -> Ty {
        let arguments = match ty.target() {
            Ty::Named(_, arguments) => arguments.as_slice(),
            _ => &[],
        };
        let declaration = match (constructor, ty.target(), member) {
            (Some(path), ..) => self.constructor(path, function),
            (None, Ty::Named(name, _), Member::Unnamed(at)) if name == "()" => {
                return arguments.get(at.index as usize).cloned().unwrap_or_default();
            }
            (None, Ty::Named(name, _), _) => {
                self.index.types.get(name).and_then(|info| Some((name.clone(), info, &info.variants.first()?.1)))
            }
            _ => None,
        };
        let field = declaration.and_then(|(name, info, fields)| {
            let (_, field) = fields.members().zip(fields).find(|(candidate, _)| candidate == member)?;
            let mut bindings = applied(info, arguments);
            bindings.push(("Self".to_owned(), Ty::Named(name, arguments.to_vec())));
            Some(self.read(&field.ty, &bindings, 0))
        });
        field.unwrap_or_default()
    }

    /// The type of a resolved expression in `function`.
    pub fn type_of(&self, expr: &Expr, function: &Function) -> Ty {
        let of = |expr| self.type_of(expr, function);
        let constructed = |path| self.constructor(path, function).map(|(name, ..)| Ty::Named(name, Vec::new()));
        if let Some(variable) = variable(expr) {
            return self.variables[variable].ty.clone();
        }
        let expr = bare(expr);
        match expr {
            Expr::Lit(literal) => match literal.lit {
                Lit::Str(_) | Lit::CStr(_) => Ty::Shared(Box::new(Ty::named("str", []))),
                Lit::ByteStr(_) => Ty::Shared(Box::new(Ty::named("[]", [Ty::Primitive]))),
                _ => Ty::Primitive,
            },
            Expr::Path(path) => match self.index.values.get(&last_name(&path.path)) {
                Some(ty) => self.read_type(ty, function),
                None => constructed(&path.path).unwrap_or_default(),
            },
            Expr::Struct(value) => constructed(&value.path).unwrap_or_else(|| Ty::named(&last_name(&value.path), [])),
            Expr::Reference(to) if to.mutability.is_some() => Ty::Mutable(Box::new(of(&to.expr))),
            Expr::Reference(to) => Ty::Shared(Box::new(of(&to.expr))),
            Expr::Cast(cast) => self.read_type(&cast.ty, function),
            Expr::Tuple(tuple) if tuple.elems.is_empty() => Ty::Primitive,
            Expr::Tuple(tuple) => Ty::named("()", tuple.elems.iter().map(of)),
            Expr::Array(array) => Ty::named("[]", array.elems.first().map(of)),
            Expr::Repeat(array) => Ty::named("[]", [of(&array.expr)]),
            Expr::Range(range) => Ty::named("..", range.start.as_deref().map(of)),
            Expr::Field(field) => self.field_type(&of(&field.base), None, &field.member, function),
            Expr::Index(index) if matches!(bare(&index.index), Expr::Range(_)) => {
                of(&index.expr).target().clone().like()
            }
            Expr::Index(index) => match (of(&index.expr).target(), of(&index.index)) {
                (Ty::Named(name, item), Ty::Primitive) if (name == "Vec" || name == "[]") && item.len() == 1 => {
                    item[0].clone()
                }
                (container, _) => container.content(),
            },
            Expr::Try(tried) => of(&tried.expr).content(),
            Expr::Unary(unary) => match (unary.op, of(&unary.expr)) {
                (UnOp::Deref(_), Ty::Shared(inner) | Ty::Mutable(inner)) => *inner,
                (UnOp::Deref(_), pointer) => pointer.target().clone().like(),
                (_, operand) if *operand.without_references() == Ty::Primitive => Ty::Primitive,
                _ => Ty::Unknown,
            },
            Expr::Binary(binary) => {
                let is_primitive = |operand| *of(operand).without_references() == Ty::Primitive;
                let is_test = is_comparison(binary.op) || matches!(binary.op, BinOp::And(_) | BinOp::Or(_));
                if is_test || is_primitive(&binary.right) && is_primitive(&binary.left) {
                    Ty::Primitive
                } else {
                    Ty::Unknown
                }
            }
            Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => Ty::Never,
            Expr::Block(_) | Expr::If(_) | Expr::Match(_) | Expr::Unsafe(_) => {
                let mut types = tails(expr).into_iter().filter(|tail| !std::ptr::eq(bare(tail), expr)).map(of);
                types.find(|ty| !matches!(ty, Ty::Unknown | Ty::Never)).unwrap_or_default()
            }
            Expr::Call(call) => self.type_of_call(expr, call, function),
            Expr::MethodCall(call) => self.type_of_method_call(expr, call, function),
            _ => Ty::Unknown,
        }
    }

    fn type_of_call(&self, expr: &Expr, call: &ExprCall, function: &Function) -> Ty {
        let first = || call.args.first().map(|argument| self.type_of(argument, function));
        match macros::kind(expr) {
            Some(Kind::Panic) => return Ty::Never,
            Some(Kind::List | Kind::Repeat) => return Ty::named("Vec", first()),
            Some(Kind::Format) if last_name(&macros::original(call).path) == "format" => {
                return Ty::named("String", []);
            }
            Some(Kind::Operator) if matches!(Operator::of(expr), Some(Operator::Abort | Operator::Jump)) => {
                return Ty::Never;
            }
            Some(Kind::Shift) => return self.type_of_shift(call, function),
            Some(_) => return Ty::Unknown,
            None => {}
        }
        if let Some(callee) = self.callee(expr) {
            return self.type_returned(callee, call.args.iter(), function);
        }
        let Expr::Path(path) = bare(&call.func) else { return Ty::Unknown };
        if let Some((name, ..)) = self.constructor(&path.path, function) {
            return Ty::Named(name, Vec::new());
        }
        let name = last_name(&path.path);
        let mut owner = path.path.clone();
        owner.segments.pop();
        owner.segments.pop_punct();
        let owner_name = last_name(&owner);
        match name.as_str() {
            "Some" => Ty::named("Option", first()),
            "enter" | "enter_from" if owner_name == "__private" => first().unwrap_or_default(),
            "exit" | "abort" if owner_name == "process" => Ty::Never,
            "new" if call.args.len() == 1 && (habits::is_pointer(&owner_name) || owner_name == "Mutex") => {
                Ty::named(&owner_name, first())
            }
            "clone" if habits::is_pointer(&owner_name) => Ty::named(&owner_name, first().map(|ty| ty.target().clone())),
            "new" | "default" | "from" | "with_capacity" if is_capitalised(&owner_name) && owner_name != "Default" => {
                self.read_type(&Type::Path(syn::TypePath { qself: None, path: owner }), function)
            }
            "from" if habits::is_primitive(&owner_name) => Ty::Primitive,
            _ => Ty::Unknown,
        }
    }

    /// The `A` of a handler's `Cont<A, B>`.
    fn type_of_shift(&self, call: &ExprCall, function: &Function) -> Ty {
        let Some(Expr::Closure(handler)) = call.args.first() else { return Ty::Unknown };
        let Some(syn::Pat::Type(typed)) = handler.inputs.first() else { return Ty::Unknown };
        match self.read_type(&typed.ty, function) {
            Ty::Named(name, arguments) if name.ends_with("Cont") => arguments.into_iter().next().unwrap_or_default(),
            _ => Ty::Unknown,
        }
    }

    fn type_of_method_call(&self, expr: &Expr, call: &ExprMethodCall, function: &Function) -> Ty {
        if let Some(callee) = self.callee(expr) {
            return self.type_returned(callee, std::iter::once(&*call.receiver).chain(&call.args), function);
        }
        let receiver = self.type_of(&call.receiver, function);
        let turbofish = call.turbofish.as_ref().and_then(|list| match list.args.first()? {
            syn::GenericArgument::Type(ty) => Some(self.read_type(ty, function)),
            _ => None,
        });
        match name_of(&call.method).as_str() {
            "collect" | "sum" | "product" => turbofish.unwrap_or_default(),
            "parse" => Ty::named("Result", turbofish),
            "to_string" => Ty::named("String", []),
            "clone" | "to_owned" | "to_vec" => match receiver.without_references() {
                owned if owned.is_plain_data() => owned.clone(),
                other => other.clone().like(),
            },
            "borrow" | "borrow_mut" => Ty::named("Ref", [receiver.target().clone()]),
            "enumerate" => Ty::named("_", [Ty::named("()", [Ty::Primitive, receiver.content()])]),
            // Any type may have these, and give guards rather than references.
            "iter_mut" | "values_mut" | "get_mut" | "first_mut" | "last_mut" => {
                Ty::named("_", [Ty::named("RefMut", [receiver.content()])])
            }
            "first" | "last" | "get" | "front" | "back" | "values" if receiver.is_collection() => {
                Ty::named("_", [Ty::Shared(Box::new(receiver.content()))])
            }
            "cloned" | "copied" if receiver != Ty::Unknown => {
                Ty::named("_", [receiver.content().without_references().clone()])
            }
            "chars" | "bytes" => Ty::named("_", [Ty::Primitive]),
            "rev" if matches!(&receiver, Ty::Named(name, _) if name == "..") => receiver,
            name if habits::gives_primitive(name) && self.is_standard(&receiver) => Ty::Primitive,
            name if habits::is_arithmetic(name) && *receiver.without_references() == Ty::Primitive => Ty::Primitive,
            name if habits::gives_content(name) => receiver.content(),
            name if habits::keeps_contents(name) && receiver != Ty::Unknown => Ty::named("_", [receiver.content()]),
            _ => Ty::Unknown,
        }
    }

    fn type_returned<'a>(&self, callee: &Function, arguments: impl Iterator<Item = &'a Expr>, caller: &Function) -> Ty {
        let ReturnType::Type(_, output) = &callee.signature.output else { return Ty::Primitive };
        let mut bindings = self.bindings(callee);
        // The caller chooses what the callee's type parameters are, and an argument may show it.
        for parameter in callee.signature.generics.type_params() {
            bindings.push((name_of(&parameter.ident), Ty::Unknown));
        }
        for (input, argument) in callee.signature.inputs.iter().zip(arguments) {
            if let FnArg::Typed(input) = input
                && let Type::Path(path) = &*input.ty
                && callee.signature.generics.type_params().any(|parameter| path.path.is_ident(&parameter.ident))
            {
                bindings.push((last_name(&path.path), self.type_of(argument, caller)));
            }
        }
        self.read(output, &bindings, 0)
    }
}

fn applied(info: &TypeInfo, arguments: &[Ty]) -> Bindings {
    let arguments = arguments.iter().cloned().chain(std::iter::repeat(Ty::Unknown));
    info.generics.type_params().map(|parameter| name_of(&parameter.ident)).zip(arguments).collect()
}

pub fn is_comparison(op: BinOp) -> bool {
    matches!(op, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_))
}

pub fn is_compound_assignment(op: BinOp) -> bool {
    use BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}
