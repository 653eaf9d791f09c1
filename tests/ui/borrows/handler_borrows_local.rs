#[cps_runtime::cps]
mod app {
    use cps_runtime::{OnceCont, shift};

    fn show(text: &str) {
        shift!(|k: OnceCont<(), ()>| {
            k(());
            println!("{text}");
        })
    }

    pub fn greet() {
        let name = String::from("freed by k");
        show(&name);
    }
}

fn main() {}
