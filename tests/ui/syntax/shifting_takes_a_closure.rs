fn main() {
    let _ = cps_runtime::shifting!(1 + 1);
}
