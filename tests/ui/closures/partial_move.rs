use cps_runtime::{Cont, cps, shift};

#[derive(Clone)]
struct Person {
    name: String,
    town: String,
}

#[cps]
fn greet(person: Person) -> String {
    let name = person.name;
    shift!(|k: Cont<(), String>| k(()) + &k(()));
    name + &person.town
}

fn main() {}
