//! Multi-shot code with closures, trait objects and type parameters, written as it would be without shifts.

multi_shot! { a_plain_closure_changes_a_local_through_a_recursion:
    fn walk(depth: usize, visit: &mut impl FnMut(&str)) {
        let name = format!("{depth}:{}", choose(2));
        visit(&name);
        if depth > 0 {
            walk(depth - 1, visit);
        }
        visit(&name);
    }

    fn run() -> (Vec<String>, usize) {
        let (mut seen, mut letters) = (Vec::new(), 0);
        walk(1, &mut |name| seen.push(name.to_owned()));
        let mut count = |name: &str| letters += format!("{name}!").len();
        for name in 0..2 {
            walk(name / 2, &mut count);
        }
        (seen, letters)
    }
}

multi_shot! { a_closure_that_shifts_is_lent_one_local_and_changes_another:
    fn twice(total: &mut usize, mut step: impl FnMut(&mut usize)) {
        for _ in 0..2 {
            step(total);
        }
    }

    fn run() -> (usize, Vec<usize>) {
        let (mut total, mut log) = (0, Vec::new());
        twice(&mut total, |total| {
            *total += choose(2);
            log.push(*total);
        });
        (total, log)
    }
}

multi_shot! { a_trait_object_changes_itself:
    trait Player {
        fn roll(&mut self) -> usize;

        fn roll_twice(&mut self) -> usize {
            self.roll() + self.roll()
        }
    }

    #[derive(Clone, Debug)]
    struct Gambler(Vec<usize>);

    #[derive(Clone)]
    struct Cheat;

    impl Player for Gambler {
        fn roll(&mut self) -> usize {
            let face = choose(2);
            self.0.push(face);
            face
        }
    }

    impl Player for Cheat {
        fn roll(&mut self) -> usize {
            6
        }
    }

    fn play(first: &mut dyn Player, second: &mut impl Player) -> usize {
        first.roll_twice() + second.roll()
    }

    fn run() -> (usize, Gambler) {
        let mut gambler = Gambler(Vec::new());
        let total = play(&mut gambler, &mut Cheat) + play(&mut Cheat, &mut gambler) + gambler.roll();
        (total, gambler)
    }
}

multi_shot! { clone_bounds_follow_values_out_of_parameters_and_up_to_callers:
    fn two_of<T>(items: Vec<T>, more: Vec<T>) -> usize {
        usize::from(any_of(items).is_some()) + usize::from(any_of(more).is_some())
    }

    fn any_of<T>(items: Vec<T>) -> Option<T> {
        items.into_iter().nth(choose(2))
    }

    fn one_of<I: IntoIterator>(options: I) -> I::Item {
        let mut options: Vec<_> = options.into_iter().collect();
        options.swap_remove(choose(options.len()))
    }

    fn run() -> (usize, String) {
        (two_of(vec![String::new()], vec![String::new(); 2]), one_of(["a", "b"].map(String::from)))
    }
}

/// Out of the macro's sight.
pub mod plans {
    #[derive(Clone, Debug)]
    pub struct Plan(pub Vec<usize>);

    impl Plan {
        pub fn of(first: usize) -> Self {
            Self(vec![first])
        }

        pub fn and_step(mut self, step: usize) -> Self {
            self.0.push(step);
            self
        }
    }
}

multi_shot! { a_method_of_a_slice_is_found_on_a_vec:
    trait Pick<T> {
        fn pick(&self) -> &T;
    }

    impl<T> Pick<T> for [T] {
        fn pick(&self) -> &T {
            &self[choose(self.len())]
        }
    }

    fn run() -> usize {
        let sizes: Vec<usize> = (1..4).collect();
        *sizes.pick()
    }
}

#[cps_runtime::cps]
mod standard_names {
    use super::plans::Plan;
    use cps_runtime::{Cont, reset, shift};

    impl Plan {
        fn fill(&mut self, value: usize) {
            self.0.fill(value + shift!(|k: Cont<usize, Vec<usize>>| [k(0), k(1)].concat()));
        }
    }

    #[test]
    fn a_method_with_a_standard_name_is_found_on_what_its_type_has_made() {
        let steps = reset!({
            let (mut built, mut wrapped) = (0, 0);
            let mut plan = Plan::of(0).and_step(0);
            plan.fill(1);
            built += plan.0[1];
            let mut plan = Plan(vec![0]);
            plan.fill(10);
            wrapped += plan.0[0];
            vec![built + wrapped]
        });
        assert_eq!(steps, [11, 12, 12, 13]);
    }
}

multi_shot! { an_associated_type_in_a_cloned_local_gets_its_bound:
    trait Game {
        type Move;

        fn make(&self, at: usize) -> Self::Move;
    }

    struct Letters;

    impl Game for Letters {
        type Move = char;

        fn make(&self, at: usize) -> char {
            ['a', 'b'][at]
        }
    }

    fn play<G: Game>(game: &G) -> Vec<G::Move> {
        let mut moves = Vec::new();
        for _ in 0..2 {
            moves.push(game.make(choose(2)));
        }
        moves
    }

    fn count<G: Game>(game: &G) -> usize {
        play(game).len()
    }

    fn run() -> String {
        format!("{:?} {}", play(&Letters), count(&Letters))
    }
}

multi_shot! { an_iterator_parameter_keeps_its_item_type:
    fn cut<'t>(words: impl Iterator<Item = &'t str>) -> String {
        let mut text = String::new();
        for word in words {
            text += word.split_at(choose(2)).1;
        }
        text
    }

    fn run() -> String {
        cut("one two".split(' '))
    }
}
