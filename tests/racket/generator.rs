//! Makes a program over the control operators, and writes it in Rust and in Racket.
//!
//! It keeps to what Rust's types allow: a handler names only tags and continuations that outlive its prompt.

use fastrand::Rng;

const DEPTH: u32 = 5;

/// The same code in both languages.
#[derive(Default)]
pub struct Code {
    pub rust: String,
    pub racket: String,
}

macro_rules! code {
    ($rust:literal, $racket:literal $(, $part:ident)*) => {
        Code { rust: format!($rust $(, $part = $part.rust)*), racket: format!($racket $(, $part = $part.racket)*) }
    };
}

#[derive(Clone, Copy)]
struct Tag {
    id: u32,
    is_escape: bool,
}

#[derive(Clone, Copy)]
struct Continuation {
    id: u32,
    tag: u32,
    /// It has no prompt of its own.
    is_open: bool,
}

/// What an expression may name. Tags are numbered from the outside in.
#[derive(Clone, Default)]
struct Scope {
    numbers: Vec<u32>,
    tags: Vec<Tag>,
    continuations: Vec<Continuation>,
    /// The prompt that an untagged `shift!` or `capture!` stops at, if that is known.
    nearest: Option<u32>,
}

struct Generator {
    rng: Rng,
    names: u32,
    continuation: &'static str,
    /// Without a tag, the languages agree only while an open continuation stays under its own prompt.
    has_untagged: bool,
    spent: Vec<u32>,
    functions: String,
}

/// The Rust is the items of a module with a `run`. The Racket is an expression.
pub fn program(seed: u64) -> Code {
    let mut rng = Rng::with_seed(seed);
    let continuation = ["Cont", "Cont", "SendCont", "OnceCont", "SendOnceCont"][rng.usize(..5)];
    let has_untagged = rng.bool();
    let mut generator =
        Generator { rng, names: 0, continuation, has_untagged, spent: vec![], functions: String::new() };
    let body = generator.prompt(&Scope::default(), DEPTH);
    let rust = format!("{} pub fn run() -> Num {{ reset!({}) }}", generator.functions, body.rust);
    Code { rust, ..body }
}

impl Generator {
    fn name(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn is_one_shot(&self) -> bool {
        self.continuation.ends_with("OnceCont")
    }

    fn expression(&mut self, scope: &Scope, depth: u32) -> Code {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(scope) };
        let prompts = scope.tags.iter().filter(|tag| !tag.is_escape).map(|tag| tag.id);
        let prompt = self.rng.choice(prompts.collect::<Vec<_>>());
        let unspent = scope.continuations.iter().filter(|k| !self.spent.contains(&k.id));
        let k = self.rng.choice(unspent.collect::<Vec<_>>());
        let n = self.name();
        match (self.rng.u32(..27), prompt, k) {
            (0..=6, _, Some(k)) => self.resume(scope, k.id, depth),
            (5..=9, Some(tag), _) => self.shift(scope, tag, depth),
            (10, Some(tag), _) if !self.is_one_shot() => self.capture(scope, tag, depth),
            (11, ..) if !scope.tags.is_empty() => self.abort(scope, depth),
            (0 | 12 | 13, ..) => self.prompt(scope, depth),
            (14, ..) => {
                let mut inner = scope.clone();
                inner.tags.push(Tag { id: n, is_escape: true });
                let body = self.expression(&inner, depth);
                code!("escape!(|p{n}| {body})", "(let/ec p{n} {body})", body)
            }
            (1 | 15 | 16, ..) => {
                let body = self.expression(scope, depth);
                code!(
                    "wind!(say({n}), {body}, say(-{n}))",
                    "(dynamic-wind (λ () (say {n})) (λ () {body}) (λ () (say -{n})))",
                    body
                )
            }
            (17, ..) => {
                let (value, mut inner) = (self.expression(scope, depth), scope.clone());
                inner.numbers.push(n);
                let body = self.expression(&inner, depth);
                code!("({{ let x{n}: i64 = value({value}); {body} }})", "(let ([x{n} {value}]) {body})", value, body)
            }
            (18, ..) => {
                let [test, yes, no] = [(); 3].map(|()| self.expression(scope, depth));
                code!(
                    "(if is_even({test}) {{ {yes} }} else {{ {no} }})",
                    "(if (even? {test}) {yes} {no})",
                    test,
                    yes,
                    no
                )
            }
            (19, ..) => {
                let continuations = if self.is_one_shot() { vec![] } else { scope.continuations.clone() };
                let body = self.expression(&Scope { continuations, ..scope.clone() }, depth);
                code!(
                    "({{ let mut sum = num({n}); for _ in 0..2 {{ sum = mix(sum, {body}); }} sum }})",
                    "(for/fold ([sum {n}]) ([_ 2]) (mix sum {body}))",
                    body
                )
            }
            (20, ..) => self.function(scope, depth),
            (24.., ..) if self.has_untagged => self.untagged_shift(scope),
            _ => {
                let [left, right] = [(); 2].map(|()| self.expression(scope, depth));
                code!("mix({left}, {right})", "(mix {left} {right})", left, right)
            }
        }
    }

    fn leaf(&mut self, scope: &Scope) -> Code {
        let n = self.name();
        match self.rng.choice(&scope.numbers).filter(|_| self.rng.bool()) {
            Some(x) => code!("num(x{x})", "x{x}"),
            None => code!("num({n})", "{n}"),
        }
    }

    /// `scope`, directly under the prompt `tag`.
    fn under(&self, mut scope: Scope, tag: u32) -> Scope {
        scope.continuations.retain(|k| !(self.has_untagged && k.is_open && k.tag != tag));
        Scope { nearest: Some(tag), ..scope }
    }

    fn prompt(&mut self, scope: &Scope, depth: u32) -> Code {
        let n = self.name();
        let mut inner = self.under(scope.clone(), n);
        inner.tags.push(Tag { id: n, is_escape: false });
        let [left, right] = [(); 2].map(|()| self.expression(&inner, depth));
        code!(
            "prompt!(|p{n}| mix({left}, {right}))",
            "(let ([p{n} (make-continuation-prompt-tag)]) (reset-at p{n} (mix {left} {right})))",
            left,
            right
        )
    }

    fn shift(&mut self, scope: &Scope, tag: u32, depth: u32) -> Code {
        let (n, is_open, mut inner) = (self.name(), self.rng.u32(..3) == 0, self.under(scope.clone(), tag));
        inner.tags.retain(|it| it.id <= tag);
        inner.continuations.retain(|k| k.tag <= tag);
        // A handler takes what it names, so it gets clones.
        let (mut rust_clones, mut racket_clones) = (String::new(), String::new());
        for k in inner.continuations.iter_mut().filter(|_| !self.continuation.ends_with("OnceCont")) {
            self.names += 1;
            rust_clones += &format!("let k{} = k{}.clone(); ", self.names, k.id);
            racket_clones += &format!("[k{} k{}]", self.names, k.id);
            k.id = self.names;
        }
        inner.continuations.push(Continuation { id: n, tag, is_open });
        let handler = match self.rng.u32(..4) {
            0 => self.resume(&inner, n, depth.min(1)),
            _ => self.expression(&inner, depth.max(1)),
        };
        let (operator, kind) = (if is_open { "control" } else { "shift" }, self.continuation);
        Code {
            rust: format!("({{ {rust_clones}{operator}!(p{tag}, |k{n}: {kind}<Num, Num>| {}) }})", handler.rust),
            racket: format!("(let ({racket_clones}) ({operator}-at p{tag} k{n} {}))", handler.racket),
        }
    }

    /// Here `k(x)` is a plain resumption, out of reach of outer tags. So only under the first prompt, which has none
    /// around it, does the handler go on after `k`.
    fn untagged_shift(&mut self, scope: &Scope) -> Code {
        let (tag, n, kind) = (scope.nearest.expect("all code is in a prompt"), self.name(), self.continuation);
        let [first, second] = [(); 2].map(|()| self.name());
        let handler = match self.rng.u32(..if tag == 1 { 6 } else { 3 }) {
            0 => code!("noted(num({first}))", "(noted {first})"),
            1 | 2 => code!("{{ say({first}); k{n}(num({second})) }}", "(begin (say {first}) (k{n} {second}))"),
            3 | 4 if !self.is_one_shot() => {
                code!("mix(k{n}(num({first})), k{n}(num({second})))", "(mix (k{n} {first}) (k{n} {second}))")
            }
            _ => code!("mix(k{n}(num({first})), num({second}))", "(mix (k{n} {first}) {second})"),
        };
        code!("shift!(|k{n}: {kind}<Num, Num>| -> Num {{ {handler} }})", "(shift-at p{tag} k{n} {handler})", handler)
    }

    fn resume(&mut self, scope: &Scope, k: u32, depth: u32) -> Code {
        if self.is_one_shot() {
            self.spent.push(k);
        }
        let value = self.expression(scope, depth);
        code!("k{k}(noted({value}))", "(k{k} (noted {value}))", value)
    }

    fn capture(&mut self, scope: &Scope, tag: u32, depth: u32) -> Code {
        let untagged = scope.nearest.filter(|_| self.has_untagged && self.rng.bool());
        let (n, tag, kind, mut inner) = (self.name(), untagged.unwrap_or(tag), self.continuation, scope.clone());
        if !self.has_untagged || scope.nearest == Some(tag) {
            inner.continuations.push(Continuation { id: n, tag, is_open: true });
        }
        let (value, written) =
            (self.expression(&inner, depth), untagged.map_or(format!("p{tag}, "), |_| String::new()));
        Code {
            rust: format!("capture!({written}|k{n}: {kind}<Num, Num>| {{ copied(); {} }})", value.rust),
            racket: format!("(call/comp (λ (k{n}) (copied) {}) p{tag})", value.racket),
        }
    }

    fn abort(&mut self, scope: &Scope, depth: u32) -> Code {
        let Tag { id, is_escape } = *self.rng.choice(&scope.tags).expect("the caller checked");
        let (test, value) = (self.expression(scope, depth), self.expression(scope, depth.min(1)));
        let leave = if is_escape { format!("(p{id} v)") } else { format!("(abort/cc p{id} (λ () v))") };
        Code {
            rust: format!("(if is_even({}) {{ abort!(p{id}, {}) }} else {{ num(1) }})", test.rust, value.rust),
            racket: format!("(if (even? {}) (let ([v {}]) {leave}) 1)", test.racket, value.racket),
        }
    }

    /// In Rust, part of the program moves to a function that is given the tags.
    fn function(&mut self, scope: &Scope, depth: u32) -> Code {
        let (n, inner) = (self.name(), Scope { continuations: vec![], ..scope.clone() });
        let body = self.expression(&inner, depth);
        let tags = scope.tags.iter().map(|tag| (format!("p{}", tag.id), "Tag<'_, Num>"));
        let inputs: Vec<_> = tags.chain(scope.numbers.iter().map(|x| (format!("x{x}"), "i64"))).collect();
        let parameters: String = inputs.iter().map(|(name, ty)| format!("{name}: {ty}, ")).collect();
        let arguments: String = inputs.iter().map(|(name, _)| format!("{name}, ")).collect();
        self.functions += &format!("fn f{n}({parameters}) -> Num {{ {} }}\n", body.rust);
        Code { rust: format!("f{n}({arguments})"), ..body }
    }
}
