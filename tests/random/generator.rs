//! Writes programs with nested control flow, moves, borrows, noisy drops, and shifts anywhere.
//!
//! It tracks moves and borrows closely enough that nearly all of them are valid Rust. Its names are stand-ins, which
//! [`crate::disguise`] replaces, and what it puts between `«` and `»` may become a fragment of a macro.

use fastrand::Rng;

/// The helper functions, and the body of the main one.
pub fn program(seed: u64) -> (String, String) {
    let mut rng = Rng::with_seed(seed);
    // Programs with numbers alone are those that one-shot code turns into closures.
    let is_numeric = rng.u8(..5) == 0;
    let mut generator = Generator {
        rng,
        is_numeric,
        variables: Vec::new(),
        loops: Vec::new(),
        is_in_closure: false,
        names: 0,
        helpers: 0,
        fuel: 0,
    };
    let mut functions = String::new();
    for helper in 0..generator.rng.usize(..3) {
        let parameters = if is_numeric { "mut n: i64" } else { "mut n: i64, mut own: Noisy, lent: &Noisy" };
        generator.variables = vec![Variable::new("n", Type::Number)];
        generator.variables.extend((!is_numeric).then(|| Variable::new("own", Type::Noisy)));
        generator.variables.extend((!is_numeric).then(|| Variable::new("lent", Type::Shared)));
        functions += &format!("fn helper{helper}({parameters}) -> i64 {{ pause(())¶; {} }}\n", generator.body(6));
        generator.helpers += 1;
    }
    generator.variables.clear();
    (functions, generator.body(14))
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Number,
    Grid,
    Noisy,
    Maybe,
    Pair,
    Shared,
    Exclusive,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    /// Moved on some path, shadowed, or borrowed.
    is_unusable: bool,
}

impl Variable {
    fn new(name: &str, ty: Type) -> Self {
        Self { name: name.to_owned(), ty, is_unusable: false }
    }
}

struct Generator {
    rng: Rng,
    is_numeric: bool,
    variables: Vec<Variable>,
    /// Each loop's label, and how many variables are declared outside it.
    loops: Vec<(String, usize)>,
    /// `return`, `break` and `continue` cannot be written here.
    is_in_closure: bool,
    names: usize,
    helpers: usize,
    /// How many more statements may be written.
    fuel: usize,
}

impl Generator {
    fn body(&mut self, most_statements: usize) -> String {
        self.fuel = self.rng.usize(2..most_statements);
        format!("{} {}", self.statements(3, usize::MAX), self.number(2))
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, ty: Type) -> String {
        let shadowed =
            self.find(ty, self.loops.last().map_or(0, |(_, outside)| *outside)).filter(|_| self.rng.u8(..6) == 0);
        let name = shadowed.map(|at| self.variables[at].name.clone()).unwrap_or_else(|| self.fresh("v"));
        self.variables.push(Variable::new(&name, ty));
        name
    }

    fn find(&mut self, ty: Type, from: usize) -> Option<usize> {
        let is_shadowed =
            |at: usize| self.variables[at + 1..].iter().any(|later| later.name == self.variables[at].name);
        let usable = (from..self.variables.len())
            .filter(|&at| self.variables[at].ty == ty && !self.variables[at].is_unusable && !is_shadowed(at));
        let usable: Vec<usize> = usable.collect();
        self.rng.choice(usable)
    }

    fn name(&mut self, ty: Type) -> Option<String> {
        self.find(ty, 0).map(|at| self.variables[at].name.clone())
    }

    /// A variable that can be moved here, which is not one from outside the innermost loop.
    fn moved(&mut self, ty: Type) -> Option<String> {
        let at = self.find(ty, self.loops.last().map_or(0, |(_, outside)| *outside))?;
        self.variables[at].is_unusable = true;
        Some(self.variables[at].name.clone())
    }

    /// Writes code that borrows a variable throughout.
    fn borrowing(&mut self, ty: Type, write: impl FnOnce(&mut Self, String) -> String) -> Option<String> {
        let at = self.find(ty, 0)?;
        self.variables[at].is_unusable = true;
        let code = write(self, self.variables[at].name.clone());
        self.variables[at].is_unusable = false;
        Some(code)
    }

    fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let depth = self.variables.len();
        let code = write(self);
        self.variables.truncate(depth);
        code
    }

    fn retry(&mut self, mut write: impl FnMut(&mut Self) -> Option<String>) -> String {
        std::iter::repeat_with(|| write(self)).flatten().next().unwrap()
    }

    fn number(&mut self, depth: usize) -> String {
        let less = depth.saturating_sub(1);
        let kinds = if depth == 0 {
            3
        } else if self.is_numeric {
            12
        } else {
            31
        };
        self.retry(|g| {
            Some(match g.rng.u8(..kinds) {
                0 if g.rng.u8(..4) > 0 => format!("{}i64", g.rng.u8(..9)),
                0 if g.rng.bool() => format!("(«{}i64 + 1» * 2)", g.rng.u8(..9)),
                0 => format!("(9 - «pause({}i64)¶ - 1»)", g.rng.u8(..9)),
                1 | 2 => g.name(Type::Number)?,
                3..=5 => format!("pause({})¶", g.number(less)),
                6 => format!("add({}, {})", g.number(less), g.number(less)),
                7 => format!("(({} + {}) % 97)", g.number(less), g.number(less)),
                8 => format!("trace({})", g.number(less)),
                9 => format!("(if {} {{ {} }} else {{ {} }})", g.condition(less), g.number(less), g.number(less)),
                10 => g.scoped(|g| format!("({{ {} {} }})", g.statements(less, 2), g.number(less))),
                11 if g.helpers == 0 => return None,
                11 if g.is_numeric => format!("helper{}({})¶", g.rng.usize(..g.helpers), g.number(less)),
                11 => {
                    let call = format!("helper{}({}, {}", g.rng.usize(..g.helpers), g.number(less), g.noisy(less));
                    format!(
                        "{call}, &{})¶",
                        g.name(Type::Noisy).unwrap_or_else(|| format!("Noisy({})", g.number(less)))
                    )
                }
                12 => format!("{}.get()", g.name(Type::Noisy).or_else(|| g.name(Type::Shared))?),
                13 => g.borrowing(Type::Noisy, |g, name| format!("{name}.plus({})", g.number(less)))?,
                14 => format!("Noisy({}).plus({})", g.number(less), g.number(less)),
                15 => format!("eat({}, {})", g.noisy(less), g.number(less)),
                16 => format!("{}.into_number()", g.noisy(less)),
                17 => format!("{}.left.get()", g.name(Type::Pair)?),
                18 => g.borrowing(Type::Grid, |g, name| format!("{name}[{}][{}]", g.index(less), g.index(less)))?,
                19 => {
                    let scrutinee = g.maybe(less);
                    let some = g.scoped(|g| format!("Some(mut {}) => {}", g.declare(Type::Noisy), g.number(less)));
                    format!("(match {scrutinee} {{ {some}, None => {} }})", g.number(less))
                }
                20 => g.borrowing(Type::Grid, |g, name| {
                    format!(
                        "(match {name}[{}][0] {{ n if n > 3 && {} => n, n => n + 1 }})",
                        g.index(less),
                        g.condition(less)
                    )
                })?,
                21 => format!(
                    "(match (Noisy({}), Noisy({})) {{ (_, kept) => kept.plus({}) }})",
                    g.number(0),
                    g.number(less),
                    g.number(less)
                ),
                22 => format!("{}.guard().plus({})", g.name(Type::Noisy)?, g.number(0)),
                23 => {
                    let (scrutinee, default) = (g.maybe(less), g.number(0));
                    let closure = g.closure(Type::Noisy, less);
                    format!("{scrutinee}.map_or({default}, {closure})")
                }
                24 => {
                    let name = g.fresh("v");
                    let closure = g.looping(|g, _| g.closure(Type::Number, less));
                    let end = ["sum::<i64>()", "last().unwrap()", "next().unwrap()"][g.rng.usize(..3)];
                    format!("(0..2i64).filter(|{name}| *{name} < 2).map({closure}).{end}")
                }
                25 => {
                    let closure = g.looping(|g, _| g.closure(Type::Noisy, less));
                    format!("([Noisy(1), Noisy(2)].into_iter().map({closure}).any(|it| it % 2 == 0) as i64)")
                }
                26 | 27 => format!("caught(catch_panic!({}))", g.enclosed(|g| g.number(less))),
                28 | 29 => format!("finally!({}, clean_up({}))", g.number(less), g.rng.u8(..)),
                _ => {
                    let label = g.fresh("'b");
                    format!(
                        "({label}: {{ if {} {{ break {label} {}; }} {} }})",
                        g.condition(less),
                        g.number(less),
                        g.number(less)
                    )
                }
            })
        })
    }

    fn enclosed(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let was_in_closure = std::mem::replace(&mut self.is_in_closure, true);
        let code = self.scoped(write);
        self.is_in_closure = was_in_closure;
        code
    }

    fn closure(&mut self, input: Type, depth: usize) -> String {
        self.enclosed(|g| format!("|mut {}| {}", g.declare(input), g.number(depth)))
    }

    fn index(&mut self, depth: usize) -> String {
        format!("({} as usize) % 2", self.number(depth))
    }

    fn condition(&mut self, depth: usize) -> String {
        let test = |g: &mut Self| format!("{} % {} == 0", g.number(depth), g.rng.u8(2..4));
        match self.rng.u8(..5) {
            0 => format!("({} && {})", test(self), test(self)),
            1 => format!("({} || {})", test(self), test(self)),
            _ => test(self),
        }
    }

    fn noisy(&mut self, depth: usize) -> String {
        self.retry(|g| {
            Some(match g.rng.u8(..8) {
                0..=2 => format!("Noisy({})", g.number(depth)),
                3 | 4 => g.moved(Type::Noisy)?,
                5 if g.rng.u8(..3) == 0 => format!("{}.left", g.moved(Type::Pair)?),
                _ => format!("pause({})¶", g.noisy(depth.checked_sub(1)?)),
            })
        })
    }

    fn maybe(&mut self, depth: usize) -> String {
        self.moved(Type::Maybe).unwrap_or_else(|| format!("maybe({})", self.number(depth)))
    }

    fn statements(&mut self, depth: usize, most: usize) -> String {
        let mut code = String::new();
        for _ in 0..most {
            let Some(fuel) = self.fuel.checked_sub(1) else { break };
            self.fuel = fuel;
            code += &self.retry(|g| g.statement(depth));
            code += "\n";
        }
        code
    }

    fn block(&mut self, depth: usize) -> String {
        let count = self.rng.usize(1..4);
        self.scoped(|g| format!("{{ {} }}", g.statements(depth, count)))
    }

    fn looping(&mut self, write: impl FnOnce(&mut Self, &str) -> String) -> String {
        let label = self.fresh("'l");
        self.loops.push((label.clone(), self.variables.len()));
        let code = self.scoped(|g| write(g, &label));
        self.loops.pop();
        code
    }

    fn binding(&mut self, ty: Type, value: String) -> String {
        format!("let mut {} = {value};", self.declare(ty))
    }

    fn statement(&mut self, depth: usize) -> Option<String> {
        let less = depth.checked_sub(1);
        let kind = self.rng.u8(..if self.is_numeric { 11 } else { 28 });
        if self.is_in_closure && matches!(kind, 8 | 9 | 25) {
            return None;
        }
        let (ty, value) = match kind {
            0 | 1 => (Type::Number, self.number(2)),
            11..=13 => (Type::Noisy, self.noisy(1)),
            14 => (Type::Maybe, format!("maybe({})", self.number(1))),
            15 => (Type::Pair, format!("Pair {{ right: {}, left: {} }}", self.noisy(1), self.noisy(1))),
            16 => (Type::Grid, format!("[[{}, 2], [5, {}]]", self.number(1), self.number(1))),
            27 => (Type::Noisy, format!("{}.guard()", self.name(Type::Noisy)?)),
            2..=10 => return self.control(kind, less),
            _ => return self.ownership(kind, less),
        };
        Some(self.binding(ty, value))
    }

    fn control(&mut self, kind: u8, less: Option<usize>) -> Option<String> {
        Some(match kind {
            2 => format!("log({});", self.number(2)),
            3 => {
                let value = self.number(2);
                format!("{} {} {value};", self.name(Type::Number)?, ["=", "+="][self.rng.usize(..2)])
            }
            4 => format!("if {} {}", self.condition(1), self.block(less?)),
            5 => format!("if {} {} else {}", self.condition(1), self.block(less?), self.block(less?)),
            6 => {
                let (less, count) = (less?, self.number(1));
                self.looping(|g, label| {
                    format!("{label}: for mut {} in 0..{count} % 3 {}", g.declare(Type::Number), g.block(less))
                })
            }
            7 => {
                let (less, turns) = (less?, self.fresh("turns"));
                self.looping(|g, label| {
                    format!(
                        "let mut {turns} = 0; {label}: while ({{ {turns} += 1; {turns} < 4 }}) && {} {}",
                        g.condition(1),
                        g.block(less)
                    )
                })
            }
            8 => {
                let (label, _) = self.rng.choice(&self.loops)?.clone();
                format!("if {} {{ {} {label}; }}", self.condition(1), ["break", "continue"][self.rng.usize(..2)])
            }
            9 => format!("if {} {{ return ({}); }}", self.condition(1), self.number(1)),
            _ => "pause(())¶;".to_owned(),
        })
    }

    fn ownership(&mut self, kind: u8, less: Option<usize>) -> Option<String> {
        Some(match kind {
            17 => format!("drop({});", self.moved(Type::Noisy)?),
            18 => format!("if {} {{ drop({}); }}", self.condition(1), self.moved(Type::Noisy)?),
            19 => self.borrowing(Type::Noisy, |g, name| format!("{name}.push({});", g.number(1)))?,
            20 => self.borrowing(Type::Noisy, |g, name| format!("{name} = {};", g.noisy(1)))?,
            21 => {
                let (less, is_exclusive) = (less?, self.rng.u8(..3) == 0);
                self.borrowing(Type::Noisy, |g, owner| {
                    let (name, at) = (g.fresh("r"), g.variables.len());
                    g.variables.push(Variable::new(&name, if is_exclusive { Type::Exclusive } else { Type::Shared }));
                    let between = g.block(less);
                    g.variables[at].is_unusable = true;
                    format!("let {name} = &{}{owner}; {between} {name}.get();", if is_exclusive { "mut " } else { "" })
                })?
            }
            22 => self.borrowing(Type::Exclusive, |g, name| format!("{name}.push({});", g.number(1)))?,
            23 => {
                let (less, scrutinee) = (less?, self.maybe(1));
                let then =
                    self.scoped(|g| format!("Some(mut {}) = {scrutinee} {}", g.declare(Type::Noisy), g.block(less)));
                format!("if let {then} else {}", self.block(less))
            }
            24 => {
                let name = self.fresh("late");
                format!("let {name}; if {} {{ {name} = {}; {} }}", self.condition(1), self.noisy(1), self.block(less?))
            }
            25 => {
                let (scrutinee, otherwise) = (self.maybe(1), self.number(1));
                format!("let Some(mut {}) = {scrutinee} else {{ return ({otherwise}) }};", self.declare(Type::Noisy))
            }
            _ => self.borrowing(Type::Grid, |g, name| {
                format!("{name}[{}][{}] += {};", g.index(1), g.index(1), g.number(1))
            })?,
        })
    }
}
