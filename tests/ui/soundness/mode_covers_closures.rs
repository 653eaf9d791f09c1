// A mode's bound covers a frame's closures as well as its locals.
use cps_runtime::__private::{Continue, SendOnce, a::park, a::repeat, a::then, reset, ret};
use std::ops::ControlFlow;
use std::rc::Rc;

fn rest(shared: Rc<u8>) -> u8 {
    reset(|cx| then(cx, SendOnce, (), |cx| ret((), cx), move |(), (), cx| ret(*shared, cx)))
}

fn body(shared: Rc<u8>) {
    reset(|cx| repeat(cx.narrow(SendOnce), 0, move |_, cx| ret::<ControlFlow<(), u8>, _, _>(Continue(*shared), cx)))
}

fn parked(shared: Rc<u8>) -> u8 {
    reset(|cx| park(cx.narrow(SendOnce), shared, async |shared, cx, _| ret(*shared, cx.here())))
}

fn main() {}
