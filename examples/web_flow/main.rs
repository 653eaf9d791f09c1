//! A form of several pages as one function. Each page is a stored continuation: see `docs/web-flow.md`.

mod flow;
mod html;
mod page;
mod routes;
mod store;

use clap::{Parser, value_parser};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;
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
    /// How long a page is kept
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = value_parser!(u64).range(1..=YEAR))]
    lifetime: u64,
    /// How many pages are kept, for all users together
    #[arg(long, value_name = "PAGES", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    capacity: u32,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let address = SocketAddr::new(options.listen, options.port);
    let store = Store::new(options.capacity.into(), Duration::from_secs(options.lifetime));
    if let Err(error) = serve(address, store).await {
        eprintln!("error: cannot listen on {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn serve(address: SocketAddr, store: Store) -> io::Result<()> {
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, routes::router(store)).await
}
