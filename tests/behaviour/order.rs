//! In multi-shot code, operands are evaluated in Rust's order, and a change goes to the place that Rust would change.

multi_shot! { a_number_is_compared_as_it_was_before_the_right_side_ran:
    #[derive(Clone)]
    struct P {
        pos: usize,
    }

    impl P {
        fn advance(&mut self) -> usize {
            self.pos += 1 + choose(2);
            self.pos
        }
        fn moved(&mut self) -> bool {
            self.pos != self.advance()
        }
    }

    fn run() -> String {
        let mut p = P { pos: 1 };
        format!("{}", p.moved())
    }
}

multi_shot! { a_move_closure_takes_the_value_from_before_later_arguments:
    fn call(f: impl Fn() -> usize, n: usize) -> usize {
        f() * 100 + n
    }

    fn run() -> String {
        let mut x = 1usize;
        let t = call(move || x, {
            x += 1;
            choose(2)
        });
        format!("{t} {x}")
    }
}

multi_shot! { a_reborrow_is_made_before_its_source_is_assigned:
    fn both(a: &str, n: usize) -> String {
        format!("{a} {n}")
    }

    fn run() -> String {
        let mut s = "abc";
        let t = both(&s[1..], {
            s = "xyz";
            choose(2)
        });
        format!("{t} {s}")
    }
}

multi_shot! { a_shared_receiver_is_copied_before_the_arguments:
    fn eat(s: &mut &'static str) -> usize {
        *s = &s[2..];
        1 + choose(2)
    }

    fn run() -> String {
        let mut s = "abcdef";
        let t = s.split_at(eat(&mut s));
        format!("{t:?} {s}")
    }
}

multi_shot! { a_value_is_read_before_a_later_operand_changes_it:
    fn first(v: &mut [usize]) -> &mut usize {
        &mut v[0]
    }

    fn bump(x: &mut usize) -> usize {
        *x += 10;
        0
    }

    fn run() -> String {
        let mut v = vec![1];
        let r = first(&mut v);
        let t = (*r, bump(r), choose(2));
        format!("{t:?}")
    }
}

multi_shot! { only_what_a_block_gives_is_found_again:
    fn run() -> String {
        let (mut old, mut new) = (vec![1], vec![2]);
        let r = {
            let a = old.last_mut().unwrap();
            let b = new.last_mut().unwrap();
            *b += *a;
            b
        };
        old.clear();
        *r += choose(2);
        format!("{old:?} {new:?}")
    }
}

multi_shot! { a_result_keeps_its_error:
    fn run() -> String {
        let mut v = vec![1];
        let r = v.get_mut(3).ok_or("none");
        let n = choose(2);
        format!("{r:?} {n}")
    }
}

multi_shot! { a_move_closure_changes_its_own_copy:
    fn twice(mut f: impl FnMut()) {
        f();
        f();
    }

    fn run() -> String {
        let mut n = 0usize;
        twice(move || {
            n += 1 + choose(2);
            let _ = n;
        });
        format!("{n}")
    }
}

multi_shot! { a_chained_method_is_looked_up_on_the_reference:
    #[derive(Clone)]
    struct B(usize);

    impl B {
        fn add(&mut self) -> &mut Self {
            self.0 += choose(2);
            self
        }
    }

    impl std::fmt::Display for B {
        fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            write!(f, "B{}", self.0)
        }
    }

    trait Tag {
        fn tag(self) -> &'static str;
    }

    impl Tag for &mut B {
        fn tag(self) -> &'static str {
            "mut"
        }
    }

    impl Tag for &B {
        fn tag(self) -> &'static str {
            "shared"
        }
    }

    fn run() -> String {
        let mut b = B(0);
        let t = b.add().tag();
        format!("{t} {b}")
    }
}

/// Out of the macro's sight.
pub mod jobs {
    #[derive(Clone, Debug, Default)]
    pub struct Job(pub usize);

    impl Job {
        /// Its name says that it takes `self`.
        pub fn finish(&mut self) {
            self.0 += 1;
        }

        pub fn advance(&mut self) -> usize {
            self.0 += 10;
            self.0
        }
    }
}

multi_shot! { a_method_of_a_field_changes_the_field_whatever_its_name:
    use crate::order::jobs::Job;
    use std::cell::Cell;

    #[derive(Clone)]
    struct Shop<'a>(Job, &'a Cell<usize>);

    impl Drop for Shop<'_> {
        fn drop(&mut self) {
            self.1.set(self.0.0);
        }
    }

    fn work(last: &Cell<usize>) -> usize {
        let mut shop = Shop(Job(0), last);
        shop.0.0 += choose(2);
        shop.0.finish();
        shop.0.advance()
    }

    fn run() -> (usize, usize) {
        let last = &Cell::new(0);
        (work(last), last.get())
    }
}

multi_shot! { a_receiver_behind_a_reference_is_copied_before_an_argument_changes_it:
    fn bump(total: &mut usize) -> usize {
        *total += 10;
        choose(2)
    }

    fn add(total: &mut usize) -> usize {
        total.wrapping_add(bump(total))
    }

    fn run() -> String {
        let mut total = 1;
        format!("{} {total}", add(&mut total))
    }
}

multi_shot! { a_slice_is_taken_from_the_text_before_its_range_shortens_that:
    fn eat(text: &mut &str) -> usize {
        *text = &text[2..];
        1 + choose(2)
    }

    fn run() -> String {
        let mut text = " abcdef".trim();
        let word = &text[..eat(&mut text)];
        format!("{word} {text}")
    }
}

multi_shot! { let_else_drops_its_temporaries_before_the_next_statement:
    fn run() -> String {
        let stack = &std::cell::RefCell::new(vec![1]);
        let Some(mut top) = stack.borrow_mut().pop() else { return choose(2).to_string() };
        top += 1;
        stack.borrow_mut().push(top);
        let seen = stack.take();
        format!("{seen:?} {}", choose(2))
    }
}

multi_shot! { a_wrapper_does_not_get_the_call_that_is_chained_to_its_target:
    #[derive(Clone)]
    struct Plant(usize);

    impl Plant {
        fn grow(&mut self) -> &mut Self {
            self.0 += choose(2);
            self
        }
    }

    trait Named {
        fn name(&self) -> &'static str {
            "box"
        }
    }

    impl Named for Box<Plant> {}

    impl Named for Plant {
        fn name(&self) -> &'static str {
            "plant"
        }
    }

    fn run() -> String {
        let mut plant = Box::new(Plant(0));
        let name = plant.grow().name();
        let mut of_unknown_type = std::hint::black_box(Box::new(Plant(0)));
        let same_name = of_unknown_type.grow().grow().name();
        format!("{name} {same_name} {}", plant.name())
    }
}

/// Out of the macro's sight, with methods whose names suggest another receiver than they have.
#[derive(Clone, Debug, Default)]
struct Tally {
    counts: std::collections::BTreeMap<usize, usize>,
    total: Total,
}

#[derive(Clone, Copy, Debug, Default)]
struct Total(usize);

impl Tally {
    fn peek(&self) -> usize {
        self.counts.len()
    }
}

impl Total {
    fn grow(&mut self, by: usize) {
        self.0 += by;
    }
}

multi_shot! { a_receiver_is_not_copied_because_an_argument_sounds_as_if_it_changed_it:
    fn run() -> String {
        let mut tally = crate::order::Tally::default();
        *tally.counts.entry(tally.peek() + choose(2)).or_default() += 1;
        choose(2);
        format!("{tally:?}")
    }
}

multi_shot! { a_receiver_is_not_copied_because_a_namesake_takes_self:
    #[derive(Clone)]
    struct Seed(usize);

    impl Seed {
        fn grow(self, by: usize) -> usize {
            self.0 + by
        }
    }

    fn run() -> String {
        let mut tally = crate::order::Tally::default();
        tally.total.grow(Seed(1).grow(choose(2)));
        choose(2);
        tally.total.grow(5);
        choose(2);
        format!("{tally:?}")
    }
}

/// Out of the macro's sight, so that it cannot tell which fields are references.
#[derive(Clone)]
struct Tables<'a> {
    list: &'a Vec<usize>,
    slice: &'a [usize],
    rows: &'a Vec<Vec<usize>>,
    cells: [usize; 2],
    next: Option<&'a Tables<'a>>,
}

multi_shot! { a_table_is_read_before_or_after_its_index_as_its_type_says:
    use crate::order::Tables;

    fn advance(tables: &mut Tables<'_>) -> usize {
        *tables = tables.next.unwrap().clone();
        choose(2)
    }

    fn range(tables: &mut Tables<'_>) -> std::ops::RangeFrom<usize> {
        advance(tables)..
    }

    fn read(tables: &mut Tables<'_>, case: usize) -> usize {
        match case {
            0 => tables.list[advance(tables)],
            1 => tables.slice[advance(tables)],
            2 => tables.slice[range(tables)].iter().sum(),
            3 => tables.rows[0][advance(tables)],
            4 => tables.cells[advance(tables)],
            _ => {
                tables.cells[advance(tables)] += 100;
                tables.cells[0]
            }
        }
    }

    fn run() -> usize {
        let (old, new) = (vec![vec![1, 2]], vec![vec![10, 20]]);
        let next = Tables { list: &new[0], slice: &new[0], rows: &new, cells: [30, 40], next: None };
        let mut tables = Tables { list: &old[0], slice: &old[0], rows: &old, cells: [3, 4], next: Some(&next) };
        read(&mut tables, choose(6))
    }
}

multi_shot! { a_reference_on_the_way_to_a_table_is_read_as_the_table_is:
    struct Holder {
        list: Vec<usize>,
    }

    fn replace<T: Copy>(old: &mut T, new: T) -> usize {
        *old = new;
        choose(2)
    }

    fn run() -> (usize, usize) {
        let (old, new) = (Holder { list: vec![1, 2] }, Holder { list: vec![10, 20] });
        let (mut holder, mut slice): (&Holder, &[usize]) = (&old, &[3, 4]);
        let first = holder.list[replace(&mut holder, &new)];
        let second = slice[replace(&mut slice, &[30, 40])];
        (first, second)
    }
}

impl Tables<'_> {
    fn width(&self) -> usize {
        self.list.len()
    }
}

multi_shot! { an_index_that_shifts_leaves_the_rest_of_the_owner_free:
    use crate::order::Tables;

    fn count(tables: &mut Tables<'_>) -> usize {
        tables.cells[0] += 1;
        choose(2)
    }

    fn run() -> (usize, usize, bool) {
        let rows = vec![vec![4, 9]];
        let mut tables = Tables { list: &rows[0], slice: &[], rows: &rows, cells: [3, 4], next: None };
        let root = tables.list[choose(tables.width())].isqrt();
        let cell = &tables.cells[count(&mut tables)];
        tables.slice = &[1];
        (root, *cell, tables.slice.is_empty())
    }
}
