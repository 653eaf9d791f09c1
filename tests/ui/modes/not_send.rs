use cps_runtime::{SendOnceCont, cps, shift};

#[cps]
fn hop() -> u32 {
    let shared = std::rc::Rc::new(1);
    shift!(|k: SendOnceCont<'static, (), u32>| std::thread::spawn(move || k(())).join().unwrap());
    *shared
}

fn main() {}
