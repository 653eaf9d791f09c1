use cps_std::generator::Yielder;

fn count(out: Yielder<'_, u32>) {
    out.give(1).cps();
}

fn main() {}
