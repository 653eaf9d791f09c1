//! Parts that are found by a user's `IndexMut`, `DerefMut` or `AsMut`, which may open a cell.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Index, IndexMut};

/// Its `Clone` makes an exact copy, and then empties the original, as a `&` to a cell allows.
pub struct Trap(RefCell<Item>);

#[derive(Clone, Debug, Default)]
pub struct Item {
    pub numbers: Vec<usize>,
    pub other: Vec<usize>,
}

impl Trap {
    pub fn new() -> Self {
        Self(RefCell::new(Item { numbers: vec![7, 8], other: vec![9] }))
    }

    pub fn contents(&self) -> Item {
        self.0.borrow().clone()
    }
}

impl Clone for Trap {
    fn clone(&self) -> Self {
        let mut old = self.0.replace_with(|item| item.clone());
        let copy = old.clone();
        old.numbers.fill(0);
        // A reference into the old vectors then reads zeros, and not freed memory.
        SPOILT.with_borrow_mut(|all| all.push(old));
        Self(RefCell::new(copy))
    }
}

thread_local!(static SPOILT: RefCell<Vec<Item>> = RefCell::default());

impl Deref for Trap {
    type Target = Item;

    fn deref(&self) -> &Item {
        unreachable!("a `&` cannot open the cell")
    }
}

impl DerefMut for Trap {
    fn deref_mut(&mut self) -> &mut Item {
        self.0.get_mut()
    }
}

#[derive(Clone)]
pub struct First;

impl Index<First> for Vec<Trap> {
    type Output = Item;

    fn index(&self, _: First) -> &Item {
        &self[0]
    }
}

impl IndexMut<First> for Vec<Trap> {
    fn index_mut(&mut self, _: First) -> &mut Item {
        &mut self[0]
    }
}

impl AsMut<Item> for Vec<Trap> {
    fn as_mut(&mut self) -> &mut Item {
        &mut self[0]
    }
}

/// Lends an `Item` that `$find` finds in `$owner`, to a callee that keeps a `&` into it across a fork.
macro_rules! finders {
    ($($name:ident: $owner:ident = $make:expr => { $($find:tt)* } $trap:expr;)*) => {$(
        multi_shot! { $name:
            use crate::custom_steps::*;

            fn keep(item: &mut Item) -> usize {
                item.other.push(choose(2));
                let first = &item.numbers[0];
                item.other.push(choose(2));
                item.other.push(*first);
                *first
            }

            fn run() -> (usize, Item) {
                let mut $owner = $make;
                let first = keep({ $($find)* });
                (first, $trap.contents())
            }
        }
    )*};
}

finders! {
    a_coercion: trap = Trap::new() => { &mut trap } trap;
    an_explicit_dereference: trap = Trap::new() => { &mut *trap } trap;
    behind_boxes: trap = Box::new(Box::new(Box::new(Trap::new()))) => { &mut trap } trap;
    a_key_of_a_vector: traps = vec![Trap::new()] => { &mut traps[First] } traps[0];
    an_element: traps = vec![Trap::new()] => { &mut traps[0] } traps[0];
    an_accessor: traps = vec![Trap::new()] => { traps.first_mut().unwrap() } traps[0];
    as_deref_mut: trap = Some(Trap::new()) => { trap.as_deref_mut().unwrap() } trap.unwrap();
    an_annotation: trap = Trap::new() => { let item: &mut Item = &mut trap; item } trap;
    as_mut: traps = vec![Trap::new()] => { let item: &mut Item = traps.as_mut(); item } traps[0];
    the_arms_of_an_if: pair = (Item::default(), Trap::new()) => {
        let item = if pair.0.other.len() == 1 { &mut pair.0 } else { &mut pair.1 };
        item
    } pair.1;
}

multi_shot! { a_star_in_the_argument:
    use crate::custom_steps::*;

    fn keep(item: &mut Item) -> usize {
        let first = &item.numbers[0];
        item.other.push(choose(2));
        *first
    }

    fn run() -> (usize, Item) {
        let mut trap = Trap::new();
        (keep(&mut *trap), trap.contents())
    }
}

multi_shot! { a_field_behind_a_dereference:
    use crate::custom_steps::*;

    fn keep(numbers: &mut [usize], other: &mut Vec<usize>) -> usize {
        let first = &numbers[0];
        other.push(choose(2));
        *first
    }

    fn run() -> (usize, Item) {
        let mut trap = Trap::new();
        let item = &mut *trap;
        (keep(&mut item.numbers, &mut item.other), trap.contents())
    }
}

multi_shot! { a_route_and_a_snapshot:
    use crate::custom_steps::*;

    fn any(traps: &mut [Trap]) -> &mut Item {
        &mut traps[choose(2)]
    }

    fn pick(numbers: &[usize]) -> usize {
        numbers[choose(2)]
    }

    fn grow(traps: &mut [Trap]) {
        let item = any(traps);
        item.other.push(choose(2));
        let picked = pick(&item.numbers);
        item.other.push(picked);
    }

    fn run() -> Vec<Item> {
        let mut traps = vec![Trap::new(), Trap::new()];
        grow(&mut traps);
        let item = &mut *traps[0];
        item.other.push(choose(2));
        let picked = pick(&item.numbers);
        item.other.push(picked);
        traps.iter().map(Trap::contents).collect()
    }
}

multi_shot! { a_cell_in_the_part_is_written_through_a_helper:
    use std::cell::Cell;
    use std::mem::ManuallyDrop;

    #[derive(Clone)]
    struct Counter(Cell<usize>);

    impl Counter {
        fn count(&self) {
            self.0.set(self.0.get() + 1 + choose(1));
        }

        fn count_twice(&mut self) {
            self.count();
            self.count();
        }
    }

    fn run() -> (usize, usize) {
        let (mut custom, mut plain) = (ManuallyDrop::new(Counter(Cell::new(0))), vec![Counter(Cell::new(0))]);
        Counter::count_twice(&mut custom);
        let found = &mut plain[0];
        found.count_twice();
        found.count();
        found.count_twice();
        (custom.0.get(), plain[0].0.get() + choose(2))
    }
}

// None of these parts is `Clone`, so a needless proxy would not compile.
multi_shot! { standard_steps_need_no_clone_of_the_part:
    use std::collections::{BTreeMap, VecDeque};

    fn bump<T: std::ops::AddAssign<usize>>(part: &mut T) {
        *part += choose(2);
    }

    fn write(text: &mut dyn std::fmt::Write) {
        let choice = choose(2);
        write!(text, "{choice}").unwrap();
    }

    fn all<T: std::ops::AddAssign<usize>>(rows: &mut Box<Vec<[T; 1]>>, queue: &mut VecDeque<Box<T>>) {
        bump(&mut rows[..1][0][0]);
        bump(&mut *queue[0]);
    }

    fn others<T: std::ops::AddAssign<usize>>(boxed: &mut Option<Box<T>>, map: &mut BTreeMap<u8, T>) {
        bump(boxed.as_deref_mut().unwrap());
        bump(&mut **boxed.as_mut().unwrap());
        for value in map.values_mut() {
            bump(value);
        }
    }

    fn run() -> String {
        let (mut rows, mut queue) = (Box::new(vec![[1]]), VecDeque::from([Box::new(2)]));
        let (mut boxed, mut map, mut text) = (Some(Box::new(3)), BTreeMap::from([(0, 4)]), String::new());
        all::<usize>(&mut rows, &mut queue);
        others::<usize>(&mut boxed, &mut map);
        write(&mut text);
        format!("{rows:?} {queue:?} {boxed:?} {map:?} {text}")
    }
}

multi_shot! { a_mutable_borrow_for_a_shared_parameter_is_found_mutably:
    use std::ops::{Index, IndexMut};

    #[derive(Clone)]
    struct Buffers(usize, usize);

    impl Index<()> for Buffers {
        type Output = usize;

        fn index(&self, (): ()) -> &usize {
            &self.0
        }
    }

    impl IndexMut<()> for Buffers {
        fn index_mut(&mut self, (): ()) -> &mut usize {
            &mut self.1
        }
    }

    fn read(number: &usize) -> usize {
        choose(2) + number
    }

    fn run() -> (usize, usize) {
        let mut buffers = Buffers(10, 20);
        (read(&mut buffers[()]), read(&buffers[()]))
    }
}

multi_shot! { a_part_whose_type_is_inferred_later:
    fn set<T: From<u8>>(part: &mut T) {
        *part = T::from(choose(2) as u8);
    }

    fn run() -> u32 {
        let mut number = Default::default();
        set(&mut number);
        number
    }
}
