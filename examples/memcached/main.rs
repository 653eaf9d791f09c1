//! The memcached text protocol, with a green thread for each client: see `docs/memcached.md`.

mod cache;
mod client;
mod input;
mod request;
mod stats;

use cache::Cache;
use clap::{Parser, value_parser};
use client::Client;
use cps_runtime::{cps, shifting};
use cps_std::thread::{self, Io, TcpListener};
use socket2::{Domain, Socket, Type};
use std::cell::RefCell;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::rc::Rc;

/// The system lowers this to its own limit. With a short queue, a burst of clients waits seconds to try again.
const BACKLOG: i32 = 65_535;

/// Serves a cache over the memcached text protocol.
#[derive(Parser)]
struct Options {
    /// The IP address to listen on
    #[arg(long, value_name = "ADDR", default_value_t = Ipv4Addr::LOCALHOST.into())]
    listen: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 11211)]
    port: u16,
    /// How much memory the items may take
    #[arg(long, value_name = "MIB", default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    memory: u32,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let address = SocketAddr::new(options.listen, options.port);
    let cache = Rc::new(RefCell::new(Cache::new(u64::from(options.memory) << 20)));
    if let Err(error) = thread::run(shifting!(move |io: Io| serve(io, address, cache).cps())).flatten() {
        eprintln!("error: cannot listen on {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[cps]
fn serve(io: Io, address: SocketAddr, cache: Rc<RefCell<Cache>>) -> io::Result<()> {
    let listener = TcpListener::from_std(io, listen(address)?)?;
    println!("listening on {}", listener.local_addr()?);
    loop {
        // This waits out a lack of file descriptors.
        let (stream, _) = listener.accept().cps()?;
        let client = Client::new(stream, Rc::clone(&cache));
        // An error ends that one connection, and there is nobody left to tell.
        io.spawn(shifting!(move || client.serve().cps()));
    }
}

fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows the option would let two servers share the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
