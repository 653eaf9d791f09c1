// A closure can be given a context by inference. With the loan in it, it could keep the `&mut` that it is handed.
#[cps_runtime::cps]
fn model(n: &mut u32) {
    cps_runtime::shift!(|k: cps_runtime::Cont<(), ()>| (k(()), k(())).1);
    *n += 1;
}

fn with_context<'a, C, R>(_model: impl FnOnce(&'a mut u32, C) -> R, _body: impl FnOnce(C)) {}

fn main() {
    with_context(model, |context| _ = context.with_loans());
    with_context(model, |context| _ = context.loans);
}
