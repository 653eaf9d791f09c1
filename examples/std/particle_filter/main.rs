//! One probabilistic model under two handlers: exact enumeration, and a particle filter on several threads.

mod chance;
mod exact;
mod filter;
mod weather;

use chance::Posterior;

const WEEK: [bool; 7] = [false, false, true, true, false, true, true];

fn show(method: &str, posterior: &Posterior<3>) {
    let states = weather::STATES.iter().zip(posterior.states).map(|(name, chance)| format!("{name} {chance:.3}"));
    println!("  {method:<12}{}, evidence {:.3e}", states.collect::<Vec<_>>().join(", "), posterior.evidence);
}

fn main() {
    println!("After a week");
    show("exact", &exact::enumerate(&WEEK));
    show("particles", &filter::filter(&WEEK, 4_000, 4, 1));
    println!("After five such weeks, which have too many paths to enumerate");
    show("particles", &filter::filter(&WEEK.repeat(5), 1_000, 4, 1));
}
