//! A form of several pages as one function. Each page is a stored continuation: see `docs/web-flow.md`.

mod database;
mod eviction;
mod failure;
mod flow;
mod html;
mod orders;
mod page;
mod question;
mod routes;
mod store;

use clap::{Parser, value_parser};
use database::Database;
use failure::report;
use orders::Orders;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use store::Store;
use tokio::net::TcpListener;

/// In seconds. The cache panics on a lifetime that is too long.
const YEAR: u64 = 365 * 24 * 60 * 60;

/// Serves a form for ordering tickets.
#[derive(Parser)]
struct Options {
    /// The IP address to listen on
    #[arg(long, value_name = "ADDR", default_value_t = Ipv4Addr::LOCALHOST.into())]
    listen: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 3000)]
    port: u16,
    /// The SQLite file of pages and orders, which is made if there is none; several servers can share it
    #[arg(long, value_name = "FILE", default_value = "web_flow.sqlite")]
    database: PathBuf,
    /// How long a page is kept
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = value_parser!(u64).range(1..=YEAR))]
    lifetime: u64,
    /// How many pages are kept, for all users together
    #[arg(long, value_name = "PAGES", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    capacity: u32,
    /// How many orders the database may hold; more are refused, and none is deleted
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_orders: u32,
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = serve(Options::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn serve(options: Options) -> Result<(), String> {
    let address = SocketAddr::new(options.listen, options.port);
    let cannot_listen = |error| format!("cannot listen on {address}: {error}");
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let database = Database::open(&options.database)
        .map(Arc::new)
        .map_err(|error| format!("cannot use the database {}: {error}", options.database.display()))?;
    let lifetime = Duration::from_secs(options.lifetime);
    let orders = Orders { database: Arc::clone(&database), limit: options.max_orders };
    let store = Arc::new(Store::new(database, orders, options.capacity, lifetime));
    sweep(Arc::clone(&store), lifetime.min(Duration::from_secs(60)));
    println!("listening on {}", listener.local_addr().map_err(cannot_listen)?);
    let service = routes::router(store).into_make_service_with_connect_info::<SocketAddr>();
    axum::serve(listener, service).await.map_err(cannot_listen)
}

/// Deletes expired pages now and then, so that their names and addresses go even if no visitor comes.
fn sweep(store: Arc<Store>, period: Duration) {
    thread::spawn(move || {
        loop {
            thread::sleep(period);
            store.delete_expired().unwrap_or_else(|error| report("cannot delete expired pages", error));
        }
    });
}
