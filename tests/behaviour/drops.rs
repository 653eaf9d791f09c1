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
