//! Writes a small program from a seed: a few functions that each call the one before, and `run`, which calls the last.
//!
//! In its text `¶` follows each call that shifts, `¤` precedes each function, and `§` precedes a method's name.
//! Statements have lines of their own, so that an error quotes little.

use crate::places::Access::{self, Read, Write};
use crate::places::Type::{self, *};
use crate::places::{Place, Scope};
use fastrand::Rng;

const ANY: &[Type] = &[Num, Item, Items, ItemSlice, Nums, NumSlice, Spare, Map, Slot, Bag, State, Opaque];
const OWNERS: &[Type] = &[Num, Item, Item, Items, Items, Nums, Spare, Map, Slot, Bag, Bag, State];
const SEQUENCES: &[Type] = &[Items, ItemSlice, Nums, NumSlice];

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Mutable,
    Shared,
    Owned,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Output {
    Number,
    Optional,
    /// A `&mut usize` into the first parameter.
    Loan,
    #[default]
    Text,
}

/// After its `parameters`, each function takes a number.
#[derive(Clone)]
struct Function {
    name: String,
    is_method: bool,
    parameters: Vec<(Type, Passing)>,
    output: Output,
}

#[derive(Default)]
struct Generator {
    rng: Rng,
    scope: Scope,
    functions: Vec<Function>,
    output: Output,
    names: usize,
    /// How many more compound statements and expressions the current function may have.
    fuel: usize,
    in_loop: bool,
    /// Whether the current function has yet to call the one before it.
    owes_call: bool,
}

pub fn program(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), ..Generator::default() };
    let count = generator.pick(&[0, 1, 1, 1, 2, 2, 3]);
    let mut text: String = (0..count).map(|_| generator.function(if count == 1 { 2 } else { 1 })).collect();
    text += &generator.run([3, 1, 1, 0][count]);
    if text.contains("State") {
        text += "#[derive(Clone, Hash)]\nstruct State { bag: Bag, turn: usize, row: Vec<Item> }\n";
    }
    text
}

impl Generator {
    fn below(&mut self, n: usize) -> usize {
        self.rng.u32(..n as u32) as usize
    }

    fn one_in(&mut self, n: usize) -> bool {
        self.below(n) == 0
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn spend(&mut self) -> bool {
        self.fuel.checked_sub(1).inspect(|&left| self.fuel = left).is_some()
    }

    fn lending<T>(&mut self, place: &Place, access: Access, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.scope.loans.push((place.clone(), access));
        let result = inside(self);
        self.scope.loans.pop();
        result
    }

    /// Picks the type first, since most places are numbers.
    fn place(&mut self, types: &[Type], access: Access) -> Option<Place> {
        let mut places = self.scope.places(types, access);
        let present: Vec<_> = types.iter().filter(|&&ty| places.iter().any(|place| place.ty == ty)).collect();
        let ty = *(!present.is_empty()).then(|| self.pick(&present))?;
        places.retain(|place| place.ty == ty);
        let place = self.pick(&places);
        Some(self.indexed(place))
    }

    fn indexed(&mut self, mut place: Place) -> Place {
        if place.text.contains('#') {
            place.text = place.text.replace('#', &self.lending(&place, Write, Self::index));
        }
        place
    }

    fn index(&mut self) -> String {
        let variables: Vec<_> = self.scope.places(&[Num], Read).into_iter().filter(Place::is_variable).collect();
        match self.below(8) {
            0 => "choose(2)¶".into(),
            1 => "note(1)".into(),
            2..6 if !variables.is_empty() => format!("{} % 2", self.pick(&variables).value()),
            _ => self.below(2).to_string(),
        }
    }

    fn function(&mut self, fuel: usize) -> String {
        // A method's caller is usually a method too, so that one `&mut self` goes several calls deep.
        let calls_method = self.functions.last().is_some_and(|callee| callee.is_method);
        let is_method = self.below(4) < if calls_method { 3 } else { 1 };
        let mut parameters: Vec<_> = (0..self.pick(&[1, 1, 2])).map(|_| self.parameter()).collect();
        if is_method {
            parameters[0].0 = State;
        }
        let can_lend = parameters[0].1 == Passing::Mutable && ![Spare, Map, Slot, Opaque].contains(&parameters[0].0);
        let output = match self.below(7) {
            0 | 1 => Output::Optional,
            2 if can_lend => Output::Loan,
            _ => Output::Number,
        };
        let name = format!("{}{}", if is_method { "§step" } else { "f" }, self.functions.len());
        let function = Function { name, is_method, parameters, output };
        self.begin(output, fuel);
        let signature = self.signature(&function);
        let mut body = self.body();
        if self.one_in(8) && function.parameters.iter().all(|&(_, passing)| passing != Passing::Owned) {
            let mut arguments: Vec<_> = self.scope.variables.iter().map(|variable| variable.text.clone()).collect();
            arguments.truncate(function.parameters.len());
            body += &format!("if n % 3 > 0 {{ {}; }}\n", function.call(arguments, "n % 3 - 1"));
        }
        let result = match output {
            Output::Optional => format!("Some({})", self.number()),
            Output::Loan => {
                self.scope.variables.truncate(1);
                format!("&mut {}", self.place(&[Num], Write).expect("the parameter holds a number").value())
            }
            _ => self.number(),
        };
        self.functions.push(function);
        let text = format!("¤{signature} {{\n{body}{result}\n}}\n");
        if is_method { format!("impl State {{\n{text}}}\n") } else { text }
    }

    fn parameter(&mut self) -> (Type, Passing) {
        match self.below(10) {
            0 => (self.pick(&[Item, Bag, ItemSlice]), Passing::Shared),
            1 => (self.pick(&[Item, Bag, Items]), Passing::Owned),
            2 | 3 => (self.pick(&[Bag, ItemSlice, Opaque]), Passing::Mutable),
            _ => (self.pick(ANY), Passing::Mutable),
        }
    }

    /// Also brings the parameters into scope.
    fn signature(&mut self, function: &Function) -> String {
        let (mut generics, mut list) = (String::new(), String::new());
        for (i, &(ty, passing)) in function.parameters.iter().enumerate() {
            let name = if function.is_method && i == 0 { "self".into() } else { self.name("p") };
            let lifetime = if function.output == Output::Loan && i == 0 && function.parameters.len() > 1 {
                generics += "'a, ";
                "'a "
            } else {
                ""
            };
            let spelling = match (ty, self.below(3)) {
                (Opaque, 0) => "dyn Bump".into(),
                (Opaque, 1) => {
                    generics += &format!("T{i}: Bump, ");
                    format!("T{i}")
                }
                _ => ty.name().into(),
            };
            let (binding, reference, place) = match passing {
                Passing::Mutable => ("", format!("&{lifetime}mut "), Place::behind(&name, ty, Write)),
                Passing::Shared => ("", "&".into(), Place::behind(&name, ty, Read)),
                Passing::Owned => ("mut ", String::new(), Place::owned(&name, ty, Write)),
            };
            list += &match &*name {
                "self" => format!("{binding}{reference}self, "),
                _ => format!("{binding}{name}: {reference}{spelling}, "),
            };
            self.scope.variables.push(place);
        }
        self.scope.variables.push(Place::owned("n", Num, Read));
        let output = match function.output {
            Output::Optional => "Option<usize>",
            Output::Loan if generics.starts_with('\'') => "&'a mut usize",
            Output::Loan => "&mut usize",
            _ => "usize",
        };
        let generics = if generics.is_empty() { generics } else { format!("<{generics}>") };
        format!("fn {}{generics}({list}n: usize) -> {output}", function.name)
    }

    fn run(&mut self, fuel: usize) -> String {
        self.begin(Output::Text, fuel);
        let mut types: Vec<_> = match self.functions.last() {
            Some(last) => last.parameters.iter().map(|(ty, _)| ty.sources()[0]).collect(),
            None => vec![self.pick(OWNERS), self.pick(&[Bag, Items])],
        };
        if types[0] != State && self.one_in(2) {
            types = vec![Bag];
        }
        let mut text = String::from("¤fn run() -> String {\n");
        for ty in types {
            let (declaration, owner) = self.declare(ty, Write);
            text += &declaration;
            self.scope.variables.push(owner);
        }
        text += &self.body();
        let owners: String = self.scope.variables.iter().map(|owner| format!("show(&{});\n", owner.text)).collect();
        format!("{text}{owners}format!(\"{{}}\", {})\n}}\n", self.read())
    }

    fn begin(&mut self, output: Output, fuel: usize) {
        (self.scope, self.output, self.fuel) = (Scope::default(), output, fuel);
        self.owes_call = !self.functions.is_empty();
    }

    /// Always shifts, so that `.cps()` is right on every call of the function.
    fn body(&mut self) -> String {
        let mut text = String::new();
        while self.fuel > 0 {
            text += &self.statement();
        }
        if self.owes_call || !text.contains('¶') {
            text += &self.fork();
        }
        if self.one_in(2) { text + &self.simple() } else { text }
    }

    fn declare(&mut self, ty: Type, access: Access) -> (String, Place) {
        let (name, n) = (self.name("v"), self.number());
        let (binding, annotation) = (if access == Write { "mut " } else { "" }, if ty == Num { ": usize" } else { "" });
        (format!("let {binding}{name}{annotation} = {};\n", ty.make(&n)), Place::owned(&name, ty, access))
    }

    fn read(&mut self) -> String {
        let Some(place) = self.place(&[Num, Num, Num, Item, Bag, Items, Opaque], Read) else { return "3".into() };
        match place.ty {
            Item => format!("{}.§weight()", place.text),
            Bag => format!("{}.{}", place.text, self.pick(&["§total()", "§peek().n"])),
            Items => format!("{}.len()", place.text),
            Opaque => format!("{}.§level()", place.text),
            _ => place.value(),
        }
    }

    fn number(&mut self) -> String {
        match self.below(14) {
            0 | 1 => "choose(2)¶".into(),
            2 => format!("{} + choose({})¶", self.read(), 2 + self.below(2)),
            3 if !self.functions.is_empty() && self.spend() => self.call(),
            4 if self.spend() => format!("(if {} {{ {} }} else {{ 6 }})", self.condition(), self.number()),
            5 => self.place(&[Item], Write).map_or("2".into(), |place| format!("{}.§grow(1)", place.text)),
            6..10 => self.read(),
            _ => (1 + self.below(9)).to_string(),
        }
    }

    fn condition(&mut self) -> String {
        match self.below(6) {
            0 => format!("{} % 2 == 0 && choose(2)¶ == 0", self.read()),
            1 => format!("choose(2)¶ == 1 || {} % 3 == 0", self.read()),
            2 | 3 => "choose(2)¶ == 1".into(),
            _ => format!("{} % 2 == 1", self.read()),
        }
    }

    /// A call of an earlier function, as a number.
    fn call(&mut self) -> String {
        let index = if self.owes_call { self.functions.len() - 1 } else { self.below(self.functions.len()) };
        let (function, loans) = (self.functions[index].clone(), self.scope.loans.len());
        self.owes_call = false;
        let arguments = function.parameters.iter().enumerate();
        let arguments = arguments.map(|(i, &(ty, passing))| self.argument(ty, passing, function.is_method && i == 0));
        let call = function.call(arguments.collect(), &self.number());
        self.scope.loans.truncate(loans);
        match function.output {
            Output::Optional if self.output == Output::Optional => format!("{call}?"),
            Output::Optional => format!("{call}.unwrap_or(9)"),
            Output::Loan if self.one_in(3) => format!("*{call}"),
            Output::Loan => format!("std::mem::replace({call}, 11)"),
            _ => call,
        }
    }

    /// Leaves the place that it passes on loan, so that later arguments keep clear of it.
    fn argument(&mut self, ty: Type, passing: Passing, is_receiver: bool) -> String {
        let (access, borrow) = match passing {
            Passing::Mutable => (Write, "&mut "),
            Passing::Shared => (Read, "&"),
            Passing::Owned => (Read, ""),
        };
        let Some(place) = self.place(&ty.sources(), access) else {
            return if is_receiver { format!("({})", ty.make("2")) } else { format!("{borrow}{}", ty.make("2")) };
        };
        self.scope.loans.push((place.clone(), access));
        match passing {
            Passing::Owned => format!("{}.clone()", place.text.replace(".boxed", ".top").replace(".wrapped", ".top")),
            _ if is_receiver || place.is_pointer && place.is_variable() && !self.one_in(4) => place.text,
            _ if place.ty != ty && matches!(place.ty, Items | Nums) && self.one_in(2) => {
                format!("{borrow}{}[1..]", place.text)
            }
            _ => format!("{borrow}{}", place.value()),
        }
    }

    /// A statement that surely shifts.
    fn fork(&mut self) -> String {
        if self.owes_call || !self.functions.is_empty() && self.one_in(4) {
            return format!("note({});\n", self.call());
        }
        match (self.below(6), self.place(ANY, Write)) {
            (0, _) => format!("if choose(3)¶ == 1 {{ {}; }}\n", self.exit()),
            (1..4, Some(place)) => self.change(&place, |_| "choose(2)¶".into()),
            _ => "note(choose(2)¶);\n".into(),
        }
    }

    fn exit(&mut self) -> String {
        match (self.output, self.below(3)) {
            _ if self.in_loop && !self.one_in(3) => self.pick(&["break", "continue"]).into(),
            (Output::Number, 1..) => format!("return {}", self.read()),
            (Output::Optional, 1) => "return None".into(),
            (Output::Optional, 2) => format!("note({}).checked_sub(4)?", self.read()),
            (Output::Text, 1) => "return String::new()".into(),
            _ => "fail()¶".into(),
        }
    }

    fn simple(&mut self) -> String {
        match self.place(ANY, Write) {
            Some(place) => self.change(&place, Self::number),
            None => format!("note({});\n", self.number()),
        }
    }

    fn change(&mut self, place: &Place, number: fn(&mut Self) -> String) -> String {
        // An argument may read the receiver, unless that was reached through `IndexMut` or `DerefMut`.
        let is_indirect = place.text.contains('[')
            || place.text.ends_with("boxed")
            || place.text.contains("wrapped")
            || place.ty == Items;
        let n = self.lending(place, if is_indirect { Write } else { Read }, number);
        let (receiver, value) = (&place.text, place.value());
        let statement = match (place.ty, self.below(4)) {
            (Num, 0) => format!("{value} = {n}"),
            (Num, _) => format!("{value} += {n}"),
            (Opaque, _) | (Item | Bag, 1) => format!("{receiver}.§bump({n})"),
            (Item, 2 | 3) => format!("{receiver}.§grow({n})"),
            (Items, 1 | 2) => format!("{receiver}.push(item({n}))"),
            (Items, 3) | (ItemSlice, _) => format!("{receiver}.swap(0, ({n}) % 2)"),
            (Nums, 1..) | (NumSlice, _) => format!("{receiver}[1] += {n}"),
            (Spare, 1) => format!("show(&({receiver}.take(), note({n})))"),
            (Spare, 2) => format!("{receiver}.replace(item({n}))"),
            (Map, 1) => format!("{receiver}.insert(2, item({n}))"),
            (Map, 2 | 3) => format!("{receiver}.entry(({n}) % 3).or_insert(item(0)).n += 1"),
            (Bag, 2) => format!("{receiver}.§store(item({n}))"),
            (Bag, 3) if self.one_in(2) => format!("{receiver}.§lend(1).n += {n}"),
            (Bag, 3) => format!("{receiver}.§lend({n}).§grow(2)"),
            (State, _) => format!("{receiver}.turn += {n}"),
            (ty, _) => format!("{value} = {}", ty.make(&n)),
        };
        statement + ";\n"
    }

    fn statement(&mut self) -> String {
        if !self.spend() {
            return self.fork();
        }
        let statement = match self.below(24) {
            22 => self.cursor(),
            23 => self.returned_reference(),
            0..3 => self.reference(),
            3 => self.element_reference(),
            4..7 => self.optional_reference(),
            7 | 8 => self.pattern(),
            9..12 => self.iteration(),
            12 | 13 => self.accessor(),
            14 | 15 => self.shared_reference(),
            16..19 => Some(self.ownership()),
            _ => None,
        };
        statement.unwrap_or_else(|| self.control())
    }

    fn control(&mut self) -> String {
        let i = self.name("i");
        match self.below(6) {
            0 => format!("if {} {{\n{}}} else {{\n{}}}\n", self.condition(), self.statement(), self.simple()),
            1 => format!(
                "match choose(3)¶ {{\n0 => {{ {}; }}\n1 => {{\n{}}}\n_ => {{}}\n}}\n",
                self.exit(),
                self.simple()
            ),
            2 => format!("if {} {{ {}; }}\n", self.condition(), self.exit()),
            3 => format!("for {i} in 0..2usize {{\n{}}}\n", self.turn(&[Place::owned(&i, Num, Read)])),
            4 => {
                let (condition, body) = (self.condition(), self.turn(&[Place::owned(&i, Num, Read)]));
                format!("let mut {i} = 0usize;\nwhile {i} < 2 && ({condition}) {{\n{i} += 1;\n{body}}}\n")
            }
            _ => {
                let body = self.turn(&[Place::owned(&i, Num, Read)]);
                format!("let mut {i} = 0usize;\nloop {{\n{i} += 1;\nif {i} > 2 {{ break; }}\n{body}}}\n")
            }
        }
    }

    fn turn(&mut self, bindings: &[Place]) -> String {
        let outer = std::mem::replace(&mut self.in_loop, true);
        let mut text = self.across(bindings);
        if self.one_in(3) {
            text = format!("if {} {{ {}; }}\n{text}", self.condition(), self.exit());
        }
        self.in_loop = outer;
        text
    }

    /// Statements that shift and then use each of `bindings`, which are therefore alive across the shift.
    fn across(&mut self, bindings: &[Place]) -> String {
        let outer = self.scope.variables.len();
        self.scope.variables.extend_from_slice(bindings);
        let mut text = if self.one_in(4) { self.simple() } else { String::new() };
        text += &self.statement();
        for binding in bindings {
            text += &if binding.access == Write {
                let part = self.pick(&binding.parts());
                let part = self.indexed(part);
                self.change(&part, Self::number)
            } else if binding.ty == Opaque {
                format!("note({}.§level());\n", binding.text)
            } else {
                format!("show(&{});\n", binding.value())
            };
        }
        self.scope.variables.truncate(outer);
        text
    }

    /// As `across`, for `&mut` bindings that borrow from `source`.
    fn borrowed(&mut self, source: &Place, bindings: &[(&str, Type)]) -> String {
        let bindings: Vec<_> = bindings.iter().map(|&(name, ty)| Place::behind(name, ty, Write)).collect();
        self.lending(source, Write, |this| this.across(&bindings))
    }

    /// `let r = &mut a.b[i];`, alone or with a second place.
    fn reference(&mut self) -> Option<String> {
        let (first, r, s) = (self.place(ANY, Write)?, self.name("r"), self.name("r"));
        let a = first.value();
        Some(self.lending(&first, Write, |this| match (this.below(5), this.place(&[first.ty], Write)) {
            (0, Some(second)) => {
                let rest = this.borrowed(&second, &[(&r, first.ty), (&s, first.ty)]);
                format!("let ({r}, {s}) = (&mut {a}, &mut {});\n{rest}", second.value())
            }
            (1, Some(second)) if first.ty != Opaque => {
                let (condition, rest) = (this.condition(), this.borrowed(&second, &[(&r, first.ty)]));
                format!("let {r} = if {condition} {{ &mut {a} }} else {{ &mut {} }};\n{rest}", second.value())
            }
            _ => format!("let {r} = &mut {a};\n{}", this.borrowed(&first, &[(&r, first.ty)])),
        }))
    }

    /// A reference to an element, whose index variable changes while the reference is alive.
    fn element_reference(&mut self) -> Option<String> {
        let (source, r, i) = (self.place(SEQUENCES, Write)?, self.name("r"), self.name("i"));
        let (start, step) = (self.index(), self.pick(&["1", "choose(2)¶"]));
        let rest = self.borrowed(&source, &[(&r, source.ty.element()?)]);
        Some(format!(
            "let mut {i} = {start};\nlet {r} = &mut {}[{i}];\n{i} += {step};\n{rest}note({i});\n",
            source.text
        ))
    }

    /// An `Option<&mut _>`, opened in each of the usual ways.
    fn optional_reference(&mut self) -> Option<String> {
        let (source, r) = (self.place(&[Items, ItemSlice, Nums, NumSlice, Spare, Map, Map], Write)?, self.name("r"));
        let (receiver, index) = (&source.text, self.lending(&source, Write, Self::index));
        let option = match (source.ty, self.below(4)) {
            (Spare, 0 | 1) => format!("&mut {}", source.value()),
            (Spare, _) => format!("{receiver}.as_mut()"),
            (Map, _) => format!("{receiver}.get_mut(&({index}))"),
            (_, 0) => format!("{receiver}.first_mut()"),
            (_, 1) => format!("{receiver}.last_mut()"),
            _ => format!("{receiver}.get_mut({index})"),
        };
        let rest = self.borrowed(&source, &[(&r, source.ty.element().unwrap_or(Item))]);
        Some(match self.below(6) {
            0 | 1 if self.output == Output::Optional && !option.starts_with('&') => {
                format!("let {r} = {option}?;\n{rest}")
            }
            0 if source.ty != Spare => format!("let {r} = {option}.unwrap();\n{rest}"),
            2 => format!("let Some({r}) = {option} else {{ fail()¶ }};\n{rest}"),
            3 => format!("match {option} {{\nSome({r}) => {{\n{rest}}}\nNone => {{\n{}}}\n}}\n", self.simple()),
            _ => format!("if let Some({r}) = {option} {{\n{rest}}}\n"),
        })
    }

    /// A slice that is assigned a shorter part of itself, in a loop or in a branch.
    fn cursor(&mut self) -> Option<String> {
        let (source, c, r) = (self.place(SEQUENCES, Write)?, self.name("c"), self.name("r"));
        let (start, element) = (format!("let mut {c} = &mut {}[..];\n", source.text), source.ty.element()?);
        Some(self.lending(&source, Write, |this| {
            let first = [Place::behind(&r, element, Write)];
            if this.one_in(2) {
                let body = this.across(&first);
                return format!("{start}while let [{r}, {c}_rest @ ..] = {c} {{\n{body}{c} = {c}_rest;\n}}\n");
            }
            let (condition, rest) = (this.condition(), this.across(&first));
            format!("{start}if {condition} {{ {c} = &mut {c}[1..]; }}\nlet {r} = &mut {c}[0];\n{rest}")
        }))
    }

    /// The `&mut` that an earlier function returns, alive across a later shift.
    fn returned_reference(&mut self) -> Option<String> {
        let function = self.functions.iter().rfind(|it| it.output == Output::Loan && it.parameters.len() == 1)?.clone();
        let (source, r) = (self.place(&[function.parameters[0].0], Write)?, self.name("r"));
        let argument = if function.is_method { source.text.clone() } else { format!("&mut {}", source.value()) };
        Some(format!("let {r} = {};\n{}", function.call(vec![argument], "1"), self.borrowed(&source, &[(&r, Num)])))
    }

    fn pattern(&mut self) -> Option<String> {
        let (source, r, s) = (self.place(&[Slot, Slot, Bag, Nums], Write)?, self.name("r"), self.name("r"));
        let value = source.value();
        Some(match source.ty {
            Slot => {
                let one = self.borrowed(&source, &[(&r, Item)]);
                let two = self.borrowed(&source, &[(&r, Item), (&s, Num)]);
                let (borrow, mode) = self.pick(&[("&mut ", ""), ("&mut ", ""), ("", "ref mut ")]);
                format!(
                    "match {borrow}{value} {{\nSlot::One({mode}{r}) => {{\n{one}}}\n\
                     Slot::Two {{ left: {mode}{r}, right: {mode}{s} }} => {{\n{two}}}\n}}\n"
                )
            }
            Bag => {
                let rest = self.borrowed(&source, &[(&r, Num), (&s, Items)]);
                format!("let Bag {{ count: {r}, items: {s}, .. }} = &mut {value};\n{rest}")
            }
            _ => format!("let [{r}, .., {s}] = &mut {value};\n{}", self.borrowed(&source, &[(&r, Num), (&s, Num)])),
        })
    }

    fn iteration(&mut self) -> Option<String> {
        let source = self.place(&[Items, Items, ItemSlice, Nums, NumSlice, Map], Write)?;
        let (receiver, r, s) = (&source.text, self.name("r"), self.name("s"));
        let mut bindings = vec![Place::behind(&r, source.ty.element().unwrap_or(Item), Write)];
        let iterator = format!("{receiver}.{}()", if source.ty == Map { "values_mut" } else { "iter_mut" });
        self.lending(&source, Write, |this| {
            let head = match (this.below(8), this.place(SEQUENCES, Write)) {
                (0, _) if source.ty != Map => format!("{r} in &mut {}", source.value()),
                (1, _) => format!("{r} in {iterator}.{}", this.pick(&["rev()", "rev()", "skip(1)", "take(2)"])),
                (2 | 3, _) => {
                    bindings.push(Place::owned(&s, Num, Read));
                    format!(
                        "({s}, {r}) in {iterator}.{}",
                        this.pick(&["enumerate()", "enumerate()", "enumerate().rev()"])
                    )
                }
                (4..6, Some(other)) => {
                    let (access, method) = this.pick(&[(Write, "iter_mut"), (Read, "iter")]);
                    bindings.push(Place::behind(&s, other.ty.element()?, access));
                    let body = this.lending(&other, access, |this| this.turn(&bindings));
                    return Some(format!("for ({r}, {s}) in {iterator}.zip({}.{method}()) {{\n{body}}}\n", other.text));
                }
                (4, None) => {
                    bindings.push(Place::owned(&s, Num, Read));
                    format!("({r}, {s}) in {iterator}.zip(1..3usize)")
                }
                _ => format!("{r} in {iterator}"),
            };
            Some(format!("for {head} {{\n{}}}\n", this.turn(&bindings)))
        })
    }

    /// A `&mut` from a method. That of `lend` cannot be found again, so it must be refused if a fork can reach it.
    fn accessor(&mut self) -> Option<String> {
        let source = self.place(&[Items, Items, Nums, Map, Map, Spare, Bag], Write)?;
        let (receiver, r, s) = (&source.text, self.name("r"), self.name("r"));
        let index = self.lending(&source, Write, Self::index);
        let call = match source.ty {
            Map => {
                format!("entry({index} + 1).{}", self.pick(&["or_insert(item(4))", "or_insert_with(|| item(note(4)))"]))
            }
            Spare => "get_or_insert(item(4))".into(),
            Bag if self.one_in(2) => format!("§lend({index})"),
            Bag => return Some(format!("let {r} = {receiver}.§lend({index});\n{r}.n += 1;\n{}", self.fork())),
            ty => {
                let slice = if ty == Items { ItemSlice } else { NumSlice };
                let halves = [Place::owned(&format!("{r}[0]"), ty.element()?, Write), Place::behind(&s, slice, Write)];
                let rest = self.lending(&source, Write, |this| this.across(&halves));
                return Some(format!("let ({r}, {s}) = {receiver}.split_at_mut(1);\n{rest}"));
            }
        };
        Some(format!("let {r} = {receiver}.{call};\n{}", self.borrowed(&source, &[(&r, Item)])))
    }

    fn shared_reference(&mut self) -> Option<String> {
        let (source, r) = (self.place(ANY, Read)?, self.name("r"));
        let (receiver, binding) = (&source.text, |ty| [Place::behind(&r, ty, Read)]);
        Some(self.lending(&source, Read, |this| match (source.ty.element(), this.one_in(2)) {
            (Some(element), true) => format!("for {r} in {receiver}.iter() {{\n{}}}\n", this.turn(&binding(element))),
            (_, true) if source.ty == Bag => format!("let {r} = {receiver}.§peek();\n{}", this.across(&binding(Item))),
            _ => format!("let {r} = &{};\n{}", source.value(), this.across(&binding(source.ty))),
        }))
    }

    /// A new local that lives across a shift, and is then moved whole, in part, or only on some branches.
    fn ownership(&mut self) -> String {
        let ty = self.pick(&[Item, Item, Bag, Bag, Bag, Items, Token, Num]);
        let access = if ty == Token || self.one_in(3) { Read } else { Write };
        let (declaration, owner) = self.declare(ty, access);
        let (v, w) = (owner.text.clone(), self.name("v"));
        let middle = if self.one_in(3) { self.fork() } else { self.across(&[owner]) };
        let sink = self.place(&[Items], Write);
        let end = match (ty, self.below(7), sink) {
            (Num, ..) => format!("note({v});\n"),
            (_, 0, _) => format!("drop({v});\n"),
            (_, 1, _) => format!("if {} {{ drop({v}); }}\n{}", self.condition(), self.fork()),
            (Token, ..) => format!("show(&{v});\n"),
            (_, 2, _) => format!("let {w} = {v};\n{}", self.across(&[Place::owned(&w, ty, Read)])),
            (Item, 3 | 4, Some(sink)) => format!("{}.push({v});\n", sink.text),
            (Item, 5, _) => format!("show(&({v}, choose(2)¶));\n"),
            (Item, ..) => format!("note({v}.§melt());\n"),
            (Bag, 3, _) => format!("show(&{v}.§unpack());\n"),
            (Bag, 4, _) if access == Write => {
                format!("drop({v}.top);\n{}{v}.top = item(1);\nshow(&{v});\n", self.fork())
            }
            (Bag, ..) => {
                let take = self.pick(&[format!("let {w} = {v}.top;"), format!("let Bag {{ top: {w}, .. }} = {v};")]);
                let parts = [Place::owned(&w, Item, Read), Place::owned(&format!("{v}.items"), Items, access)];
                format!("{take}\n{}", self.across(&parts))
            }
            _ => format!("for {w} in {v} {{\n{}}}\n", self.turn(&[Place::owned(&w, Item, Read)])),
        };
        declaration + &middle + &end
    }
}

impl Function {
    fn call(&self, mut arguments: Vec<String>, number: &str) -> String {
        let receiver = if self.is_method { arguments.remove(0) + "." } else { String::new() };
        arguments.push(number.to_owned());
        format!("{receiver}{}({})¶", self.name, arguments.join(", "))
    }
}
