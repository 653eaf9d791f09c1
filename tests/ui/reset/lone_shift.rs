use cps_runtime::shift;

fn main() {
    let x: i32 = shift!(|k| k(1));
    println!("{x}");
}
