one_shot! { labels_and_values:
    fn run() {
        let found = 'rows: loop {
            'cells: for row in 0..3 {
                let kind = 'kind: {
                    if pause(row) == 0 { break 'kind "first" }
                    if row == 1 { continue 'cells }
                    pause("other")
                };
                log(kind);
                if row == 2 { break 'rows pause(row * 10) }
            }
        };
        log(found);
    }
}

one_shot! { guards_chains_and_else:
    fn run() {
        for text in ["7", "x", "12"] {
            let Ok(n) = pause(text).parse::<u8>() else { log(pause("no number")); continue };
            if let Some(half) = pause(n.checked_div(2)) && pause(half > 3) && let [a, ..] = pause([half, 0]) { log(a) }
            match (n, text) {
                (0..=9, _) | (_, "12") if pause(n % 2 == 0) => log("even"),
                _ => log(pause(true) && pause(false) || pause(true)),
            }
        }
    }
}

one_shot! { question_marks:
    use std::ops::ControlFlow;

    fn parse(text: &str) -> Result<u32, Box<dyn std::error::Error>> {
        let _guard = Noisy("parse");
        if text.is_empty() { return Err(pause("empty").into()) }
        Ok(pause(text.parse::<u32>())?.checked_sub(pause(1)).ok_or("zero")?)
    }

    fn until(n: u32) -> ControlFlow<u32> {
        pause(if n > 1 { ControlFlow::Break(n) } else { ControlFlow::Continue(()) })?;
        until(n + 1)
    }

    fn run() {
        for text in ["", "0", "x", "5"] { log(parse(text).map_err(|e| e.to_string())) }
        log(until(0));
    }
}

one_shot! { diverging_functions:
    fn fatal(why: &str) -> ! {
        log(pause(why));
        std::panic::resume_unwind(Box::new(()))
    }

    fn run() {
        let _guard = Noisy("guard");
        let n: u8 = match pause(3) { 0 => 1, _ => fatal("stop") };
        log(n);
    }
}

one_shot! { numbers_alone:
    fn gcd(mut a: u32, mut b: u32) -> u32 {
        while pause(b) != 0 {
            let rest = a % b;
            a = b;
            b = pause(rest);
        }
        a
    }

    fn sum(numbers: &[u32], limit: u32) -> u32 {
        let mut total = 0;
        for n in numbers {
            if *n > limit { return gcd(total, *n) }
            total += gcd(*n, 6);
        }
        for n in (0..3).rev() { total += n * gcd(n, 2) }
        total
    }

    fn run() {
        log(sum(&[4, 9, 30], 10) + sum(&[12], 20));
    }
}

one_shot! { loops_that_share_only_copies:
    fn row(width: u8, marks: &[u8]) {
        for column in (0..width).rev() {
            for mark in marks { log((column, pause(*mark), width)); }
        }
    }

    fn run() {
        let last = 2;
        for width in 0..=last { row(width, &[7, 8]); }
        log(last);
    }
}

one_shot! { exits_before_the_first_shift:
    fn guarded(_first: Noisy, depth: u32, _second: Noisy) -> Option<u32> {
        if depth == 0 { return Some(0); }
        depth.checked_sub(2)?;
        Some(pause(depth))
    }

    fn base_case(mut depth: u32, _held: Noisy) -> u32 {
        depth /= 2;
        if depth == 0 { Noisy("temporary").0.len() as u32 } else { pause(depth) + base_case(depth, Noisy("inner")) }
    }

    fn gives_away(taken: Noisy, _kept: Noisy, is_early: bool) -> usize {
        if is_early { return { taken }.0.len(); }
        pause(1)
    }

    fn run() {
        for depth in 0..3 { log(guarded(Noisy("first"), depth, Noisy("second"))); }
        log(base_case(4, Noisy("outer")));
        for is_early in [true, false] { log(gives_away(Noisy("taken"), Noisy("kept"), is_early)); }
    }
}
