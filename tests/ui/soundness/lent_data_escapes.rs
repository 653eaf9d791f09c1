// The handler, the value that it resumes with, and an escape's answer must all outlive the continuation.
use cps_runtime::__private::{Escape, Multi, Part, PerBranch, Steps, Wanted, a::lend, a::park, a::then, answer, reset, ret, shift};
use cps_runtime::__private::{EnclosingReset, Step};
use cps_runtime::Cont;
use std::cell::Cell;

macro_rules! parked {
    (|$text:ident, $cx:ident| $step:expr) => {
        reset(|cx| {
            park(cx.narrow(Multi), String::new(), async |text, cx, parking| {
                let ($text, $cx) = (&text, cx.here());
                match parking.stay($step) {
                    Ok(step) => step,
                    Err(stay) => stay.await,
                }
            })
        })
    };
}

fn through_handler() {
    parked!(|text, cx| shift(move |k: Cont<(), ()>| drop((k, text)), cx.pass()))
}

fn through_resumed_value() {
    parked!(|text, cx| then(
        cx,
        Multi,
        (text,),
        |cx| shift(|k: Cont<&Cell<&String>, ()>| drop(k), cx),
        |(text,), cell, cx| ret(cell.set(text), cx),
    ))
}

fn through_answer() -> &'static str {
    parked!(|text, cx| answer(|| text.as_str(), cx.pass::<EnclosingReset<'_, '_, '_, &str, &str, Escape>>()))
}

fn through_loan<'k, 's>(cx: EnclosingReset<'k, 's, 'static, (), (), Multi>) -> Step<'k, 's, (PerBranch<u8, Multi>, &'s mut u8)> {
    let (local, parts) = (PerBranch::new(0, &cx), (Part::<u8, Wanted>::NEW, ()));
    lend::<1, _, _, _, _, _, _, _, _>(cx, local, parts, Steps(0), |whole, found| found.put(whole), |loans, cx| {
        ret(loans.0.split().0.leak(&cx), cx)
    })
}

fn main() {}
