//! Generators: compares the leaves of two documents, and walks neither past the first difference.

use cps_runtime::{cps, shifting};
use cps_std::generator::{Generator, Yielder};
use serde_json::{Value, json};

/// Gives each scalar in a document, with its path.
#[cps]
fn walk<'v>(value: &'v Value, path: String, out: Yielder<'_, (String, &'v Value)>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                walk(item, format!("{path}[{index}]"), out);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                walk(field, format!("{path}.{name}"), out);
            }
        }
        scalar => out.give((path, scalar)).cps(),
    }
}

fn leaves(document: &Value) -> Generator<'_, (String, &Value)> {
    Generator::new(shifting!(move |out| walk(document, String::new(), out).cps()))
}

fn main() {
    let old = json!({"name": "cache", "ports": [80, 443], "tls": {"on": true}});
    let new = json!({"name": "cache", "ports": [80, 8443], "tls": {"on": false}});
    for (path, value) in leaves(&old) {
        println!("{path} = {value}");
    }
    if let Some(((path, was), (_, is))) = leaves(&old).zip(leaves(&new)).find(|(old, new)| old != new) {
        println!("first difference: {path} was {was} and is {is}");
    }
}
