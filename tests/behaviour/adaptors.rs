one_shot! { options_and_results:
    fn paused(n: u8) -> u8 { pause(n) }

    fn run() {
        for option in [Some(2u8), None] {
            let (result, token) = (option.ok_or("none"), Noisy("token"));
            log((option.map(paused), result.map(|n| pause(n) + 1), result.map_err(|e| pause(e.len()))));
            log((option.and_then(|n| pause(n).checked_sub(3)), option.filter(|n| pause(*n) > 1), option.or_else(|| pause(Some(9)))));
            log((option.map_or(0, |n| pause(n)), result.map_or_else(|e| pause(e.len()), |n| n.into()), option.ok_or_else(|| pause(1))));
            log((option.is_some_and(|n| pause(n == 2)), option.is_some().then(|| pause(1)), result.unwrap_or_else(|_| pause(0))));
            log(option.unwrap_or_else(|| { drop(pause(token)); 0 }));
            log("after the token");
        }
        let (mut cache, mut slot) = (std::collections::BTreeMap::new(), None);
        for _ in 0..2 {
            *cache.entry(1).or_insert_with(|| pause(10)) += *slot.get_or_insert_with(|| pause(1));
        }
        log((cache, [1, 2].map(|n| pause(n)), std::array::from_fn::<_, 2, _>(|i| pause(i))));
    }
}

one_shot! { chains_are_lazy:
    fn run() {
        let noisy = || Vec::from(["a", "bb", "ccc", "dddd"].map(Noisy)).into_iter();
        log(noisy().map(|n| pause(n)).filter(|n| n.0.len() > 1).take(2).collect::<Vec<_>>());
        log(noisy().enumerate().filter_map(|(i, n)| pause(i % 2 == 0).then_some(n.0)).skip(1).collect::<String>());
        log((1..4).flat_map(|n| 0..pause(n)).take(4).zip("wxyz".chars()).last());
        log((1..9).take_while(|n| pause(*n < 4)).skip_while(|n| *n < 2).scan(0, |sum, n| { *sum += n; Some(*sum) }).sum::<i32>());
        log(["1", "x", "3"].iter().map(|text| pause(text).parse::<u8>()).collect::<Result<Vec<_>, _>>());
        for (i, n) in (5..9).map(|n| pause(n)).enumerate() {
            if i == 0 { continue }
            if i == 2 { break }
            log(n);
        }
        let mut all = vec![0];
        all.extend((1..3).map(|n| pause(n)));
        log(all);
    }
}

one_shot! { ends_of_chains:
    fn run() {
        let numbers = [3, 1, 4, 1, 5];
        let mut rest = numbers.iter();
        log((rest.position(|n| pause(*n) == 4), rest.all(|n| pause(*n) < 5), rest.next()));
        log((numbers.iter().find(|n| pause(**n) > 3), numbers.iter().find_map(|n| pause(n > &3).then_some(n * 2))));
        log((numbers.iter().min_by_key(|n| pause(**n)), numbers.iter().map(|n| pause(n)).max(), numbers.iter().filter(|n| pause(**n) == 1).count()));
        log(numbers.iter().try_fold(0i8, |sum, n| pause(sum).checked_add(n * 20)));
        log(numbers.iter().try_for_each(|n| if pause(*n) == 4 { Err(*n) } else { Ok(()) }));
        log((numbers.into_iter().reduce(|a, b| pause(a * b)), numbers.iter().map(|n| pause(f64::from(*n))).product::<f64>()));
        let (odd, even): (Vec<i8>, Vec<i8>) = numbers.iter().partition(|n| pause(**n % 2 == 1));
        let (a, b): (Vec<_>, Vec<_>) = odd.iter().map(|n| (pause(*n), n + 1)).unzip();
        log((a, b, even));
        numbers.iter().for_each(|n| { if pause(*n) == 1 { return } log(n) });
    }
}

one_shot! { sums_stop_at_a_failure:
    fn run() {
        let half = |n: u32| { log(n); (n % 2 == 0).then_some(n / 2) };
        log([2, 4].into_iter().map(|n| half(pause(n))).sum::<Option<u32>>());
        log([2, 3, 4].into_iter().map(|n| half(pause(n))).sum::<Option<u32>>());
        log([4, 5, 6].into_iter().map(|n| half(pause(n)).ok_or(n)).product::<Result<u32, u32>>());
        log([-0.0, -0.0].iter().map(|n| pause(n)).sum::<f64>());
    }
}

one_shot! { a_borrowed_chain_outlives_the_operands_before_it:
    fn both(first: Noisy, found: bool) -> bool {
        pause(found && !first.0.is_empty())
    }

    fn run() {
        log((Noisy("operand"), [Noisy("a"), Noisy("b")].into_iter().map(|it| pause(it.0)).any(|name| name == "a")));
        let (captured, mut seen) = (Noisy("captured"), vec![Noisy("seen")]);
        log((Noisy("operand"), [Noisy("a"), Noisy("b"), Noisy("c")].into_iter().skip(1).map(move |it| {
            log(format!("{captured:?}"));
            seen.push(it);
            pause(seen.len())
        }).next()));
        if both(Noisy("argument"), [Noisy("a"), Noisy("b")].into_iter().any(|it| pause(it.0 == "a"))) {
            log("found");
        }
    }
}

one_shot! { closures_and_macros_in_a_borrowed_chain_see_its_variables:
    macro_rules! doubled {
        ($name:ident) => { $name * 2 };
    }

    fn run() {
        let (mut count, step, name) = (0, 3, Noisy("name"));
        log((1..5).map(move |n| {
            let mut bump = move || { count += 10; count };
            count += doubled!(step);
            let length = || name.0.len() + format!("{name:?}").len();
            log((bump(), count, length()));
            pause(n)
        }).position(|n| n == 2));
        log(count);
    }
}

one_shot! { an_option_behind_a_reference_is_filled:
    fn fill(slot: &mut Option<u8>) -> u8 { *slot.get_or_insert_with(|| pause(1)) }

    fn run() {
        log((fill(&mut None), fill(&mut Some(2)), None.unwrap_or_else(|| pause(3))));
    }
}
