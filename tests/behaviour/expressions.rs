// `rustc` 1.95 reads the wrong row in plain `async` code.
one_shot! { an_index_stays_across_a_later_shift:
    #[derive(Clone, Copy, Debug)]
    struct Row { cells: [i32; 3] }

    impl Row {
        fn bump(&mut self) { self.cells[0] += 100 }
    }

    fn run() {
        let mut grid = [[1, 2, 3], [4, 5, 6]];
        let mut rows = [[Row { cells: [7, 8, 9] }; 2], [Row { cells: [10, 11, 12] }; 2]];
        let one = pause(1);
        log(grid[one][pause(2)]);
        grid[one][pause(0)] = 40;
        grid[pause(1)][pause(1)] += 50;
        *&mut grid[one][pause(2)] -= 1;
        rows[one][pause(1)].bump();
        log(rows[one][one].cells[pause(0)]);
        match grid[one][0] {
            n if pause(n) < 0 => log("negative"),
            n => log(n),
        }
        match grid[one] {
            [_, ref mut middle, _] if pause(true) => *middle = 0,
            _ => {}
        }
        log(matches!(grid[one], [40, ..] if pause(true)));
        log(grid);
    }
}

one_shot! { order_of_operands:
    fn noted<T: std::fmt::Debug>(value: T) -> T { log(&value); value }

    fn run() {
        let mut words = vec![String::from("a")];
        let mut counts = [0, 0];
        words[noted(0)] += pause(noted("b"));
        counts[noted(1)] += pause(noted(5));
        words.push(pause(words.len()).to_string());
        let mut n = 1;
        log((n, { n += pause(1); n }, n..pause(9), [noted(1), pause(2)], -pause(3) as u8));
        log((words, counts));
    }
}

one_shot! { coercions_and_inference:
    use std::fmt::Debug;

    fn boxed(first: bool) -> Box<dyn Debug> {
        if pause(first) { return Box::new(1) }
        match pause(0) { 0 => Box::new("two"), _ => Box::new([3]) }
    }

    fn slice(text: &String) -> Option<&str> { pause(()); Some(text) }
    fn parsed<T: std::str::FromStr>(text: &str) -> Option<T> { pause(text).parse().ok() }

    fn run() {
        log((boxed(true), boxed(false), slice(&"s".to_owned())));
        let mut later = Vec::new();
        let small: u8 = parsed("7").unwrap();
        later.push(pause(small));
        log((later, parsed::<i8>("300")));
        let function: fn(i32) -> i32 = pause(|x| x + 1);
        log(function(1));
    }
}
