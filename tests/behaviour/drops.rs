one_shot! { parameters_locals_and_temporaries:
    struct Owner(Noisy, Noisy);

    impl Owner {
        fn finish(self, _: Noisy, (kept, _): (Noisy, Noisy), ref borrowed: Noisy) -> usize {
            let _local = Noisy("local");
            log((&self.0, &kept, borrowed));
            Noisy("tail").0.len() + pause(1)
        }

        fn ignore(self, _unused: Noisy) { pause(()) }
    }

    fn run() {
        let owner = || Owner(Noisy("first"), Noisy("second"));
        log(owner().finish(Noisy("wild"), (Noisy("kept"), Noisy("left")), pause(Noisy("ref"))));
        owner().ignore(Noisy("unused"));
        log(&owner().1);
    }
}

one_shot! { moves_on_some_paths:
    fn run() {
        for round in 0..3 {
            let (a, pair, late);
            a = Noisy("a");
            pair = (Noisy("left"), Noisy("right"));
            if pause(round) == 1 { drop(a); late = Noisy("late"); log(&late) }
            if round == 2 { drop(pair.0) }
            let a = pause(Noisy("shadow"));
            log(&a);
        }
    }
}

one_shot! { guards_live_to_the_end:
    fn run() {
        let cell = std::cell::RefCell::new(1);
        {
            let _guard = cell.borrow_mut();
            pause(());
            log(cell.try_borrow().is_ok());
        }
        match *cell.borrow() { n => log((pause(n), cell.try_borrow_mut().is_ok())) }
        log(cell.try_borrow_mut().is_ok());
    }
}

one_shot! { arguments_and_temporaries_when_a_later_argument_panics:
    struct Taker(Noisy);

    impl Taker {
        fn by_value(self, _: &Noisy, _: ()) -> bool { pause(true) }
        fn by_reference(&self, _: Noisy, _: &Noisy, _: ()) -> bool { pause(true) }
    }

    fn take(_: Noisy, count: &mut u8, _: &Noisy, _: ()) -> bool { *count += 1; pause(true) }

    fn tail(owned: Noisy, count: &mut u8) -> bool {
        let _local = Noisy("local");
        take(owned, count, &Noisy("temporary"), pause(()))
    }

    fn run() {
        let (mut count, taker) = (0, Taker(Noisy("taker")));
        log(tail(Noisy("owned"), &mut count));
        log(take(Noisy("nested"), &mut count, &Noisy("temporary"), pause(())));
        if take(Noisy("condition"), &mut count, &Noisy("temporary"), pause(())) { log(count) }
        log(taker.by_reference(Noisy("left"), &Noisy("temporary"), pause(())) && taker.by_value(&Noisy("right"), pause(())));
        fn first<T>(_: Noisy, value: T, _: &Noisy, _: ()) -> T { pause(value) }
        let mut flag = [true][0];
        if first(Noisy("read"), flag, &Noisy("temporary"), flag = pause(false)) { log(flag) }
        match count {
            _ if Taker(Noisy("receiver")).by_reference(Noisy("guard"), &Noisy("temporary"), pause(())) => log(&Taker(Noisy("arm")).0),
            _ => {}
        }
    }
}

one_shot! { closures_among_arguments_when_a_later_argument_panics:
    fn call(f: impl FnOnce(&str), _: &Noisy, _: ()) -> bool { f("text"); pause(true) }
    fn run_later(f: impl FnOnce(), _: Noisy, _: &Noisy, _: ()) -> bool { f(); pause(true) }
    fn borrow(_: Noisy, f: &dyn Fn(&str) -> usize, _: Box<dyn Send>, _: &Noisy, _: ()) -> bool { pause(f("") == 0) }

    fn run() {
        let (consumed, borrowed, items, _last) = (Noisy("consumed"), Noisy("borrowed"), vec![Noisy("item")], Noisy("last"));
        if call(|text| { log((text.len(), &consumed, &borrowed)); drop(consumed) }, &Noisy("temporary"), pause(())) {}
        if run_later(|| log(items.into_iter().count()), Noisy("owned"), &Noisy("temporary"), pause(())) {}
        let (mut pair, mut text) = ((1, 2), "abc");
        if run_later(move || log(pair.0), Noisy("owned"), &Noisy("temporary"), pause(pair.0 = 5)) { log(pair) }
        if run_later(|| log(text.len()), Noisy("owned"), &Noisy("temporary"), pause(text = "")) { log(text) }
        if borrow(Noisy("owned"), &|text| text.len(), Box::new(1), &Noisy("temporary"), pause(())) {}
    }
}

one_shot! { the_receiver_of_an_adaptor_when_its_argument_panics:
    fn map_or() -> usize {
        let _local = Noisy("local");
        Some(Noisy("value")).map_or(pause(Noisy("temporary").0.len()), |_| pause(1))
    }

    fn fold() -> usize {
        vec![Noisy("item")].into_iter().fold(pause(Noisy("temporary").0.len()), |total, _| pause(total))
    }

    fn run() { log(map_or() + fold()) }
}

one_shot! { what_the_closure_of_an_adaptor_owns:
    fn run() {
        let (first, second) = (Noisy("first"), Noisy("second"));
        Err::<(), _>(Noisy("error")).map_or_else(move |_| pause(log(&first)), move |()| log(&second));
        let owned = Noisy("owned");
        log(Err::<(), _>(Noisy("error")).is_ok_and(move |()| pause(log(&owned) == ())));
        let owned = Noisy("owned");
        log(Ok::<_, ()>(Noisy("value")).is_err_and(move |()| pause(log(&owned) == ())));
        let owned = Noisy("owned");
        log(Err::<(), _>(Noisy("error")).map_or((), move |()| pause(log(&owned))));
        let owned = Noisy("owned");
        log(Some(Noisy("value")).filter(move |_| pause(log(&owned) != ())));
        let owned = Noisy("owned");
        log(Some(Noisy("value")).inspect(move |_| pause(log(&owned))));
        log([Noisy("a"), Noisy("b"), Noisy("c")].map(|_| { pause(()); Noisy("mapped") }));
    }
}

/// `#[$shifting]` is on each item by itself, so the methods are out of sight, and their calls need a `$mark`.
macro_rules! receivers_out_of_sight {
    ($(#[$shifting:meta], $mark:ident)?) => {
        use crate::oracle::*;

        struct Job(Noisy);
        struct Pointer(Job);

        impl std::ops::Deref for Pointer {
            type Target = Job;

            fn deref(&self) -> &Job {
                log("deref");
                &self.0
            }
        }

        $(#[$shifting])?
        impl Job {
            fn consume(self, _: Noisy, _: &str, _: &Noisy, _: ()) -> bool { pause(self.0.0.is_empty())$(.$mark())? }
            fn inspect_with(&self, _: Noisy, _: &Noisy, _: (), f: impl Fn(&str) -> bool) -> bool { pause(f(""))$(.$mark())? }
            fn look(&self, _: &Noisy, _: ()) -> bool { pause(true)$(.$mark())? }
        }

        $(#[$shifting])?
        fn tail(job: Job) -> bool {
            let _local = Noisy("local");
            job.consume(Noisy("owned"), &String::new(), &Noisy("temporary"), pause(())$(.$mark())?)$(.$mark())?
        }

        $(#[$shifting])?
        pub fn run() {
            log(tail(Job(Noisy("parameter")))$(.$mark())?);
            let (mut pair, pointer) = ((Job(Noisy("left")), Job(Noisy("right"))), Pointer(Job(Noisy("target"))));
            if pair.0.consume(Noisy("owned"), pair.1.0.0, &Noisy("temporary"), pause(())$(.$mark())?)$(.$mark())? {}
            if pair.1.consume(Noisy("owned"), "", &Noisy("temporary"), pause(pair.1 = Job(Noisy("new")))$(.$mark())?)$(.$mark())? {}
            if Job(Noisy("value")).consume(Noisy("owned"), "", &Noisy("temporary"), pause(())$(.$mark())?)$(.$mark())? {}
            if Job(Noisy("value")).look(&Noisy("temporary"), pause(())$(.$mark())?)$(.$mark())? {}
            if pair.1.look(&Noisy("temporary"), pause(())$(.$mark())?)$(.$mark())? {}
            if pointer.look(&Noisy("temporary"), pause(())$(.$mark())?)$(.$mark())? {}
            if pointer.inspect_with(Noisy("owned"), &Noisy("temporary"), pause(())$(.$mark())?, |it| it.is_empty())$(.$mark())? {}
        }
    };
}

#[test]
fn a_receiver_out_of_sight_when_an_argument_panics() {
    use crate::oracle::{Parked, compare};

    mod plain {
        fn pause<T>(value: T) -> T {
            count_pause();
            value
        }

        receivers_out_of_sight!();
    }

    mod shifting {
        #[cps_runtime::cps]
        fn pause<T>(value: T) -> T {
            cps_runtime::shift!(|k: cps_runtime::OnceCont<'static, (), Parked>| Parked(Some(k)));
            count_pause();
            value
        }

        receivers_out_of_sight!(#[cps_runtime::cps('static, Parked)], cps);
    }

    fn parked() -> Parked {
        cps_runtime::reset!({
            shifting::run().cps();
            Parked(None)
        })
    }

    fn to_the_end() {
        let mut state = parked();
        while let Some(k) = state.0 {
            state = k.resume(());
        }
    }

    compare(plain::run, to_the_end, parked);
}

one_shot! { constants_casts_and_ranges_with_destructors:
    const CONSTANT: Noisy = Noisy("constant");

    struct Unit;

    impl Unit {
        fn look(&self, _: Noisy, _: &Noisy, _: ()) -> bool { pause(true) }
    }

    impl Drop for Unit {
        fn drop(&mut self) { log("drop unit") }
    }

    impl PartialEq<u8> for Unit {
        fn eq(&self, _: &u8) -> bool { true }
    }

    fn take<T>(_: T, _: u8) {}
    fn borrow<T>(_: Noisy, _: &T, _: ()) -> bool { pause(true) }
    fn waiting() { take(CONSTANT, pause(1)); take(Unit, pause(2)); take(const { Noisy("block") }, pause(3)) }
    fn compared() { take(unit() == 0, pause(1)) }
    fn unit() -> Unit { Unit }
    fn matched() { match Unit { Unit => { pause(1); } } }
    fn extended() { let _kept: &Noisy = { log(0); &CONSTANT }; pause(1); }

    fn run() {
        waiting();
        compared();
        matched();
        extended();
        if borrow(Noisy("owned"), &CONSTANT, pause(())) {}
        if borrow(Noisy("owned"), &(Box::new(Noisy("cast")) as Box<dyn Send>), pause(())) {}
        if borrow(Noisy("owned"), &(Noisy("from")..Noisy("to")), pause(())) {}
        if Unit.look(Noisy("owned"), &Noisy("temporary"), pause(())) {}
    }
}

multi_shot! { constants_without_destructors_wait_for_a_fork:
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[derive(Debug)]
    enum Tree<T> { Leaf, Node(#[allow(dead_code)] Box<Tree<T>>, T) }

    impl<T> Tree<T> {
        const EMPTY: Self = Tree::Leaf;

        fn with(self, value: T) -> Self { Tree::Node(Box::new(self), value) }
    }

    const STEPS: [usize; 2] = [3, 5];
    static LAST: AtomicUsize = AtomicUsize::new(0);

    fn scaled<const SCALE: usize>() -> usize { SCALE * choose(2) }

    fn run() -> String {
        let first = format!("{:?}", Tree::Leaf.with(choose(2)));
        let second = format!("{:?}", Tree::with(Tree::EMPTY, STEPS[choose(2)]));
        LAST.store(scaled::<7>(), Relaxed);
        let last = LAST.load(Relaxed);
        format!("{first} {second} {STEPS:?} {:?}", (last % 2 == 0, usize::MAX - choose(2)))
    }
}

#[test]
fn a_constant_that_a_pattern_borrows_lasts_across_a_fork() {
    use crate::oracle::{Noisy, log, logged};

    const CONSTANT: Noisy = Noisy("constant");

    #[cps_runtime::cps]
    #[expect(clippy::toplevel_ref_arg)]
    fn run() {
        let ref _whole = CONSTANT;
        if let (_, 1) = (CONSTANT, 1) {
            cps_runtime::shift!(|k: cps_runtime::Cont<(), ()>| {
                k(());
                log("resumed")
            });
            log(1);
        }
    }

    cps_runtime::reset!(run().cps());
    assert_eq!(logged(), ["1", "\"resumed\"", "drop constant", "drop constant"]);
}

one_shot! { a_macro_among_the_arguments_may_leave_a_temporary:
    macro_rules! name { () => { Noisy("temporary").0 } }

    fn take(_: Noisy, _: &str, _: ()) -> bool { pause(true) }

    fn run() {
        if take(Noisy("owned"), name!(), pause(())) {}
    }
}

one_shot! { a_deref_runs_before_later_operands:
    struct Target { count: u8 }
    struct Pointer(Target);

    impl std::ops::Deref for Pointer {
        type Target = Target;

        fn deref(&self) -> &Target { log("deref"); &self.0 }
    }

    fn noted(value: u8) -> u8 { log(value); value }
    fn shifting(_: &Target, value: u8) -> u8 { pause(value) }
    fn plain(_: &Target, _: u8) {}
    fn before_a_call(pointer: &Pointer) -> u8 { shifting(pointer, noted(1)) }
    fn before_a_shift(pointer: &Pointer) { plain(pointer, pause(2)) }
    fn for_a_field(pointer: &Pointer) -> u8 { pointer.count + pause(3) }
    fn uncoerced(_: Noisy, _: &Pointer, _: &[u8], _: &Noisy, _: ()) -> bool { pause(true) }

    fn run() {
        let (pointer, bytes) = (Pointer(Target { count: 1 }), Vec::new());
        before_a_call(&pointer);
        before_a_shift(&pointer);
        for_a_field(&pointer);
        if uncoerced(Noisy("owned"), &pointer, &bytes, &Noisy("temporary"), pause(())) {}
    }
}
