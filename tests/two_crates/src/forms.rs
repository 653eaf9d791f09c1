pub struct Counter(pub u32);

#[cps_runtime::cps(String)]
impl library::Form for Counter {
    fn fill(&mut self, prefix: &str) -> u32 {
        self.0 += library::ask().cps() + u32::from(prefix == "b");
        self.0
    }
}
