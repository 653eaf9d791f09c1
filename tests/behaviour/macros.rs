one_shot! { standard_macros:
    use std::fmt::Write;

    fn run() {
        let (mut out, name, width) = (String::new(), "n", 4);
        write!(out, "{name}={:>width$} {0} {last}", pause(1), last = pause(Noisy("arg")).0).unwrap();
        assert_eq!(pause(&out), &out, "{}", pause("never"));
        debug_assert!(pause(true));
        log((out, vec![pause(1); pause(2)], matches!(pause(Some(1)), Some(n) if pause(n) > 0)));
        let message = std::panic::catch_unwind(|| assert!(1 + 1 == 3)).unwrap_err();
        log(message.downcast_ref::<&str>());
    }
}

one_shot! { own_macros:
    macro_rules! ensure {
        ($test:expr, $why:expr) => { if !$test { return Err($why) } };
    }
    macro_rules! paused_sum {
        ($($n:expr),*) => { 0 $(+ pause($n))* };
    }

    fn check(n: u8) -> Result<u8, &'static str> {
        let _guard = Noisy("guard");
        ensure!(pause(n) > 1, pause("small"));
        macro_rules! twice { ($e:expr) => { pause($e) + pause(n) } }
        Ok(paused_sum!(n, 2) + twice!(1))
    }

    fn run() {
        log((check(1), check(2)));
    }
}
