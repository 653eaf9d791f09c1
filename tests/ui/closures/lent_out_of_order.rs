use cps_runtime::{OnceCont, cps, reset, shift};

#[cps]
fn pause() {
    shift!(|k: OnceCont<(), usize>| k(()))
}

#[cps(usize)]
fn measure(text: &std::rc::Rc<str>) -> usize {
    pause().cps();
    text.len()
}

fn make() -> std::rc::Rc<str> {
    "".into()
}

fn main() {
    reset!({
        let older = make();
        let lent = make();
        let borrow = &lent;
        pause().cps();
        drop(older);
        measure(borrow).cps()
    });
}
