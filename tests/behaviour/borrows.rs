one_shot! { returned_and_nested:
    struct Stack<'a> { items: Vec<&'a str> }
    struct Top<'a>(&'a str);

    impl<'a> Stack<'a> {
        fn top_mut(&mut self) -> &mut &'a str { pause(()); self.items.last_mut().unwrap() }
        fn top(&self) -> Top<'_> { Top(pause(self.items[0])) }
    }

    fn longer<'x>(a: &'x str, b: &'x str) -> &'x str { if pause(a.len()) > b.len() { a } else { b } }
    fn first_word(text: &str) -> Option<(&str, std::str::Chars<'_>)> { Some((pause(text).split(' ').next()?, text.chars())) }
    fn rest(mut chars: std::str::Chars<'_>) -> &str { chars.nth(pause(1)); chars.as_str() }

    fn run() {
        let text = String::from("one two");
        let mut stack = Stack { items: vec!["a"] };
        let (word, chars) = first_word(&text).unwrap();
        *stack.top_mut() = longer(word, rest(chars));
        log(stack.top().0);
    }
}

one_shot! { self_referential_frames:
    fn fill(buffer: &mut [u8], seen: &mut Vec<&'static str>) {
        for byte in buffer { *byte = pause(7); seen.push("byte") }
    }

    fn run() {
        let (mut small, mut large, mut seen) = ([0; 2], [1u128; 100], Vec::new());
        let (left, right) = large.split_at_mut(50);
        fill(&mut small, &mut seen);
        left[0] += pause(right[0]);
        log((small, &pause(large)[..2], seen));
    }
}
