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
