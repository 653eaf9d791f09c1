//! The effect-handler benchmarks, as a user would write them. `workloads NAME N` prints one number.

mod capturing;
mod data;
mod in_place;
mod multi_shot;

use std::process::ExitCode;

type Workload = (&'static str, fn(i64) -> i64);

const WORKLOADS: [Workload; 14] = [
    ("countdown", in_place::countdown),
    ("fibonacci_recursive", in_place::fibonacci_recursive),
    ("product_early", in_place::product_early),
    ("iterator", in_place::iterator),
    ("parsing_dollars", in_place::parsing_dollars),
    ("handler_sieve", in_place::handler_sieve),
    ("nqueens", multi_shot::nqueens),
    ("tree_explore", multi_shot::tree_explore),
    ("triples", multi_shot::triples),
    ("generator", capturing::generator),
    ("flat_generator", capturing::flat_generator),
    ("resume_nontail", capturing::resume_nontail),
    ("round_robin", capturing::round_robin),
    ("suspended", capturing::suspended),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [name, n] = &arguments[..]
        && let Some((_, run)) = WORKLOADS.iter().find(|(known, _)| known == name)
        && let Ok(n @ 0..) = n.parse()
    {
        println!("{}", run(n));
        return ExitCode::SUCCESS;
    }
    eprintln!("usage: workloads NAME N, where N is a whole number and NAME is one of:");
    WORKLOADS.iter().for_each(|(name, _)| eprintln!("  {name}"));
    ExitCode::from(2)
}
