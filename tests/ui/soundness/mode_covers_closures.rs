// A mode's bound covers a frame's closures as well as its locals.
use cps_runtime::__private::{Continue, Multi, SendOnce, a::repeat, a::then, a::then_mut, reset, ret};
use std::ops::ControlFlow;
use std::rc::Rc;

fn rest(shared: Rc<u8>) -> u8 {
    reset(|cx| then(cx, SendOnce, (), |_, cx| ret((), cx), move |(), (), cx| ret(*shared, cx)))
}

fn body(shared: Rc<u8>) {
    reset(|cx| repeat(cx, SendOnce, 0, move |_, cx| ret::<ControlFlow<(), u8>, _, _, _>(Continue(*shared), cx)))
}

fn exclusive_loan() {
    reset(|cx| then_mut(cx, Multi, (0,), |_, cx| ret((), cx), |_, (), cx| ret((), cx)))
}

fn main() {}
