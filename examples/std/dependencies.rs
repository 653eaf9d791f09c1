//! Futures: resolves packages on tokio, with a recursive function that waits for each look-up.

use cps_runtime::{cps, shifting};
use cps_std::future::{SendAwaiter, SendTask};

/// Stands for a request to a registry.
async fn dependencies_of(package: &str) -> Result<&'static [&'static str], String> {
    tokio::task::yield_now().await;
    match package {
        "server" => Ok(&["http", "log"]),
        "http" => Ok(&["bytes", "log"]),
        "client" => Ok(&["http", "tls"]),
        "bytes" | "log" => Ok(&[]),
        _ => Err(format!("there is no package `{package}`")),
    }
}

/// Adds a package to the build order, after all that it needs.
#[cps(send)]
fn resolve(cx: SendAwaiter<'_>, package: &'static str, order: &mut Vec<&'static str>) -> Result<(), String> {
    if !order.contains(&package) {
        for dependency in cx.wait(dependencies_of(package)).cps()? {
            resolve(cx, dependency, order)?;
        }
        order.push(package);
    }
    Ok(())
}

fn build_order(package: &'static str) -> SendTask<'static, Result<Vec<&'static str>, String>> {
    SendTask::new(shifting!(send, move |cx| {
        let mut order = Vec::new();
        resolve(cx, package, &mut order).cps().map(|()| order)
    }))
}

#[tokio::main]
async fn main() {
    for (package, task) in ["server", "client"].map(|package| (package, tokio::spawn(build_order(package)))) {
        match task.await.expect("it does not panic") {
            Ok(order) => println!("{package}: {}", order.join(", ")),
            Err(error) => println!("{package}: {error}"),
        }
    }
}
