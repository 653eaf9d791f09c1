one_shot! { traits_and_objects:
    trait Source {
        type Item: std::fmt::Debug;
        fn create() -> Self where Self: Sized;
        fn next(&mut self) -> Option<Self::Item>;
        fn drain(&mut self, prefix: &str) { while let Some(item) = self.next() { log((prefix, item)) } }
    }

    struct Count(u8);
    struct Wrap<S>(S, std::vec::IntoIter<u8>);

    impl Source for Count {
        type Item = u8;
        fn create() -> Self { Self(pause(2)) }
        fn next(&mut self) -> Option<u8> { self.0 = pause(self.0).checked_sub(1)?; Some(self.0) }
    }

    impl<S: Source> Source for Wrap<S> {
        type Item = (S::Item, Option<u8>);
        fn create() -> Self { Wrap(S::create(), vec![9].into_iter()) }
        fn next(&mut self) -> Option<Self::Item> { Some((self.0.next()?, self.1.next())) }
    }

    fn run() {
        let mut boxed: Box<dyn Source<Item = u8>> = Box::new(<Count as Source>::create());
        boxed.drain("dyn");
        Wrap::<Count>::create().drain("generic");
    }
}

one_shot! { a_name_shared_with_the_standard_library:
    struct Queue { items: Vec<u8>, names: std::collections::BTreeMap<u8, Queue> }

    impl Queue {
        fn new() -> Self { Queue { items: Vec::new(), names: Default::default() } }
        fn push(&mut self, item: u8) { self.items.push(pause(item)) }
        fn len(&self) -> usize { pause(self.items.len()) + self.names.len() }
    }

    fn run() {
        let mut queues = vec![Queue::new()];
        queues.push(Queue::new());
        queues[0].push(1);
        for queue in &mut queues { queue.push(2) }
        if let Some(last) = queues.last_mut() { last.push(3) }
        let lengths: Vec<_> = queues.iter().map(|queue| queue.len()).collect();
        log((lengths.len(), lengths));
    }
}

one_shot! { nested_items_and_modules:
    mod inner {
        pub fn twice(n: u8) -> u8 { super::pause(n) * 2 }
        pub mod deeper {
            use super::twice as double;
            pub fn four(n: u8) -> u8 { double(double(n)) }
        }
    }
    use inner::deeper::*;

    fn run() {
        fn local<const N: usize>(_: [u8; N]) -> usize { pause(N) }
        struct Unit;
        impl Unit { fn get(self: std::rc::Rc<Self>) -> u8 { four(1) } }
        let twice = |n: u8| n + n;
        log((local([0; 3]), std::rc::Rc::new(Unit).get(), twice(1), self::inner::twice(2)));
    }
}

one_shot! { opaque_types:
    fn evens<'a>(numbers: &'a [u8], extra: impl IntoIterator<Item = u8> + 'a) -> impl Iterator<Item = u8> + 'a {
        pause(numbers).iter().copied().chain(extra).filter(|n| n % 2 == 0)
    }

    fn adder(n: u8) -> impl Fn(u8) -> u8 { let n = pause(n); move |x| x + n }
    fn shown(text: &str) -> Box<dyn std::fmt::Debug + '_> { Box::new(pause(text)) }

    fn run() {
        for n in evens(&[1, 2], [4, 5]) { log((adder(n)(1), shown("x"))) }
    }
}

one_shot! { conditional_compilation:
    #[cfg(any())]
    fn mode(#[cfg(any())] extra: &str) -> u8 { missing(pause(extra)) }
    #[cfg(not(any()))]
    fn mode(#[cfg(any())] extra: &str) -> u8 { 1 }

    fn run() {
        #[cfg(any())]
        pause(missing);
        #[cfg(all())]
        pause(Noisy("present"));
        log(mode());
    }
}

one_shot! { conditional_generic_parameters:
    struct Holder<#[cfg(any())] T, #[cfg(all())] U>(U);

    impl<#[cfg(any())] T, #[cfg(all())] U> Holder<U> {
        fn into_inner(self) -> U { pause(self.0) }
    }

    fn pick<#[cfg(any())] 'a, #[cfg(all())] 'b, #[cfg(any())] T: Copy, #[cfg(all())] T: Clone, #[cfg(any())] U>(
        value: &'b T,
        #[cfg(any())] other: &'a U,
    ) -> T {
        let copy = value.clone();
        pause(copy)
    }

    fn run() {
        log((pick(&String::from("a")), Holder::into_inner(Holder(Noisy("held")))));
    }
}
