// The handler, the value that it resumes with, and an escape's answer must all outlive the continuation.
use cps_runtime::__private::{Once, a::then, answer, reset, ret, shift};
use cps_runtime::OnceCont;
use std::cell::Cell;

fn through_handler() {
    reset(|cx| {
        then(
            cx,
            Once,
            (String::new(),),
            |lent, cx| {
                let (text,) = lent.get();
                shift(move |k: OnceCont<(), ()>| drop((k, text)), cx)
            },
            |_, (), cx| ret((), cx),
        )
    })
}

fn through_resumed_value() {
    reset(|cx| {
        then(
            cx,
            Once,
            (String::new(),),
            |lent, cx| {
                let (text,) = lent.get();
                then(
                    cx,
                    Once,
                    (text,),
                    |_, cx| shift(|k: OnceCont<&Cell<&String>, ()>| drop(k), cx),
                    |(text,), cell, cx| ret(cell.set(text), cx),
                )
            },
            |_, (), cx| ret((), cx),
        )
    })
}

fn through_answer() -> &'static str {
    reset(|cx| {
        then(cx, Once, (String::new(),), |lent, cx| answer(|| lent.get().0.as_str(), cx.pass()), |_, (), cx| ret("", cx))
    })
}

fn main() {}
