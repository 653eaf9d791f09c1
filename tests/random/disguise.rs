//! Changes what must not matter: the names in a program, the spellings of its types, and whether a macro writes it.

use fastrand::Rng;
use std::collections::BTreeMap;

/// The generator's names for the methods, in the order that the harness's `things!` takes them.
const METHODS: [&str; 5] = ["get", "plus", "push", "into_number", "guard"];

const STANDARD_METHODS: &str = "get push len count is_empty contains iter iter_mut into_iter into_inner next sum take \
    unwrap to_string to_owned first get_mut sort collect chars as_ref borrow lock map filter extend insert pop abs build";

const STANDARD_TYPES: [&str; 7] = ["u32", "bool", "String", "Option", "Vec", "Box", "Rc"];

/// Names that generated code has too, and names of standard things.
const VARIABLES: &str = "cx task value k result shifted tag argument0 argument1 operand0 operand1 dropped _0 _1 _2 \
    __value __taken __item1 __result2 len format vec r#type";

pub struct Disguise {
    seed: u64,
    rng: Rng,
    type_name: &'static str,
    methods: Vec<&'static str>,
    /// Then some variables and labels come from the macro's caller, spelled as others in the macro are.
    is_in_macro: bool,
    /// That looks like a change of the answer type, which only one back end takes.
    respells_answer: bool,
    unused_variables: Vec<&'static str>,
    /// What each variable and label has become.
    names: BTreeMap<String, String>,
    /// The macro's own variables and labels that the caller has no namesake of yet.
    without_namesake: Vec<String>,
    /// The macro's parameters, and its arguments.
    fragments: Vec<(String, String)>,
}

impl Disguise {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let mut shuffled = |list: &'static str| {
            let mut names: Vec<_> = list.split_ascii_whitespace().collect();
            rng.shuffle(&mut names);
            names
        };
        let (methods, unused_variables) = (shuffled(STANDARD_METHODS), shuffled(VARIABLES));
        Self {
            seed,
            type_name: rng.choice(STANDARD_TYPES).filter(|_| rng.u8(..3) == 0).unwrap_or("Noisy"),
            methods: if rng.bool() { methods[..METHODS.len()].to_vec() } else { METHODS.to_vec() },
            is_in_macro: rng.bool(),
            respells_answer: seed % 4 == 3,
            rng,
            unused_variables,
            names: BTreeMap::new(),
            without_namesake: Vec::new(),
            fragments: Vec::new(),
        }
    }

    /// The module with the program's types, out of the sight of any attribute.
    pub fn definitions(&self) -> String {
        format!("mod things_{} {{ harness::things!({}, {}); }}\n", self.seed, self.type_name, self.methods.join(", "))
    }

    pub fn imports(&mut self) -> String {
        let names = if self.rng.bool() { "*" } else { "{Noisy, Same, Pair, eat, maybe}" };
        format!("use crate::things_{}::{names};", self.seed)
    }

    pub fn apply(mut self, program: &str) -> String {
        let mut text = String::new();
        for (at, part) in program.split(['«', '»']).enumerate() {
            text += &match at % 2 {
                0 => self.renamed(part),
                _ if self.is_in_macro => self.fragment("expr", part),
                _ => format!("({part})"),
            };
        }
        if !self.is_in_macro {
            return text;
        }
        let (parameters, arguments): (Vec<_>, Vec<_>) = self.fragments.into_iter().unzip();
        format!(
            "macro_rules! program {{ ({}) => {{ {text} }} }} program!({});",
            parameters.join(", "),
            arguments.join(", ")
        )
    }

    fn fragment(&mut self, kind: &str, argument: &str) -> String {
        let name = format!("$fragment{}", self.fragments.len());
        self.fragments.push((format!("{name}:{kind}"), argument.to_owned()));
        name
    }

    fn renamed(&mut self, mut code: &str) -> String {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '\'';
        let mut text = String::new();
        while let Some(start) = code.find(is_in_word) {
            let end = code[start..].find(|c| !is_in_word(c)).map_or(code.len(), |length| start + length);
            text += &code[..start];
            let is_member = text.ends_with('.') && !text.ends_with("..");
            text += &self.word(&code[start..end], is_member, &code[end..]);
            code = &code[end..];
        }
        text + code
    }

    fn word(&mut self, word: &str, is_member: bool, after: &str) -> String {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let spellings = match word {
            _ if is_member => {
                return METHODS.iter().position(|it| *it == word).map_or(word, |at| self.methods[at]).into();
            }
            _ if stem != word && ["v", "r", "late", "turns", "'l", "'b"].contains(&stem) => return self.name(word),
            "Noisy" if after.starts_with(['(']) || after.starts_with(", Same") => return self.type_name.into(),
            "Noisy" => [self.type_name, self.type_name, "Same"],
            "i64" => ["i64", "Number", "core::primitive::i64"],
            "Parked" if self.respells_answer => ["Parked", "Answer", "crate::Parked"],
            _ => return word.into(),
        };
        let spelling = spellings[self.rng.usize(..spellings.len())];
        let is_fragment = self.is_in_macro && !after.starts_with("::") && self.rng.bool();
        if is_fragment { self.fragment("ty", spelling) } else { spelling.into() }
    }

    /// A variable or a label.
    fn name(&mut self, word: &str) -> String {
        if !self.names.contains_key(word) {
            let is_label = word.starts_with('\'');
            let namesake = self.without_namesake.iter().rposition(|name| name.starts_with('\'') == is_label);
            let name = match namesake.filter(|_| self.is_in_macro && self.rng.bool()) {
                Some(at) => {
                    let spelling = self.without_namesake.remove(at);
                    self.fragment(if is_label { "lifetime" } else { "ident" }, &spelling)
                }
                None => {
                    let name = self.unused_variables.pop_if(|_| !is_label).unwrap_or(word);
                    self.without_namesake.push(name.to_owned());
                    name.to_owned()
                }
            };
            self.names.insert(word.to_owned(), name);
        }
        self.names[word].clone()
    }
}
