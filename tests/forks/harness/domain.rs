// The types that programs work on. They lie outside every `#[cps]`, so the macro cannot see what a method does.
// `§` marks the name of a method that the test may rename.
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

thread_local! {
    /// A hash of all that the current branch has shown, in order.
    pub static TRACE: Cell<u64> = const { Cell::new(0) };
    /// For each `Tracked` that was made or cloned, whether it is still alive.
    pub static ALIVE: RefCell<Vec<bool>> = const { RefCell::new(Vec::new()) };
}

pub fn show<T: Hash + ?Sized>(value: &T) {
    let mut hasher = DefaultHasher::new();
    (TRACE.get(), value).hash(&mut hasher);
    TRACE.set(hasher.finish());
}

/// Has an effect, so that a call that is repeated, skipped or reordered changes the trace.
pub fn note(n: usize) -> usize {
    show(&n);
    n
}

/// How many of `n` branches to take after the choices in `path`. The limits keep a loop of choices cheap.
pub fn width(path: &[usize], n: usize) -> usize {
    let detours = path.iter().filter(|&&i| i > 0).count();
    if path.len() < [24, 12, 4, 0][detours] { n } else { 1 }
}

struct Tracked(usize);

impl Tracked {
    fn new() -> Self {
        ALIVE.with_borrow_mut(|alive| {
            alive.push(true);
            Self(alive.len() - 1)
        })
    }

    fn check(&self) {
        assert!(ALIVE.with_borrow(|alive| alive[self.0]), "a value is used or dropped after its drop");
    }
}

impl Clone for Tracked {
    fn clone(&self) -> Self {
        self.check();
        Self::new()
    }
}

impl Hash for Tracked {
    fn hash<H: Hasher>(&self, _: &mut H) {
        self.check();
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.check();
        ALIVE.with_borrow_mut(|alive| alive[self.0] = false);
    }
}

#[derive(Clone, Hash)]
pub struct Item {
    pub n: usize,
    tracked: Tracked,
}

pub fn item(n: usize) -> Item {
    Item { n, tracked: Tracked::new() }
}

impl Item {
    pub fn §weight(&self) -> usize {
        note(self.n)
    }

    pub fn §grow(&mut self, n: usize) -> usize {
        self.n = self.n * 3 + note(n);
        self.n
    }

    pub fn §melt(self) -> usize {
        note(self.n)
    }
}

/// Not `Clone`, so programs only read it and drop it.
#[derive(Hash)]
pub struct Token(pub usize, Tracked);

pub fn token(n: usize) -> Token {
    Token(n, Tracked::new())
}

#[derive(Clone, Hash)]
pub enum Slot {
    One(Item),
    Two { left: Item, right: usize },
}

pub fn slot(n: usize) -> Slot {
    if n % 2 == 0 { Slot::One(item(n)) } else { Slot::Two { left: item(n), right: 7 } }
}

/// Its `DerefMut` is not the standard library's, so what it lends needs a proxy.
#[derive(Clone, Hash)]
pub struct Wrapped(Item);

impl std::ops::Deref for Wrapped {
    type Target = Item;

    fn deref(&self) -> &Item {
        &self.0
    }
}

impl std::ops::DerefMut for Wrapped {
    fn deref_mut(&mut self) -> &mut Item {
        &mut self.0
    }
}

#[derive(Clone, Hash)]
pub struct Bag {
    pub count: usize,
    pub top: Item,
    pub boxed: Box<Item>,
    pub wrapped: Wrapped,
    pub items: Vec<Item>,
    pub nums: [usize; 3],
    pub spare: Option<Item>,
    pub map: BTreeMap<usize, Item>,
    pub slot: Slot,
}

pub fn items(n: usize) -> Vec<Item> {
    vec![item(n), item(n + 1), item(n + 2)]
}

pub fn map(n: usize) -> BTreeMap<usize, Item> {
    BTreeMap::from([(0, item(n)), (1, item(n + 1))])
}

pub fn bag(n: usize) -> Bag {
    let (top, boxed, spare) = (item(n + 3), Box::new(item(n + 4)), Some(item(n + 5)));
    let wrapped = Wrapped(item(n + 6));
    Bag { count: n, top, boxed, wrapped, items: items(n), nums: [n, 8, 9], spare, map: map(n), slot: slot(n) }
}

impl Bag {
    pub fn §total(&self) -> usize {
        note(self.count + self.top.n + self.items[1].n)
    }

    pub fn §peek(&self) -> &Item {
        &self.items[note(self.count) % 2]
    }

    pub fn §store(&mut self, item: Item) {
        self.items[0] = std::mem::replace(&mut self.top, item);
    }

    pub fn §lend(&mut self, n: usize) -> &mut Item {
        self.count += 1;
        &mut self.items[(self.count + n) % 2]
    }

    pub fn §unpack(self) -> Vec<Item> {
        self.items
    }
}

pub trait Bump {
    fn §bump(&mut self, n: usize);
    fn §level(&self) -> usize;
}

impl Bump for Item {
    fn §bump(&mut self, n: usize) {
        self.n = self.n * 5 + n + 1;
    }

    fn §level(&self) -> usize {
        self.n
    }
}

impl Bump for Bag {
    fn §bump(&mut self, n: usize) {
        self.count = self.count * 7 + n + 1;
    }

    fn §level(&self) -> usize {
        self.count
    }
}
