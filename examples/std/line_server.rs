//! Green threads: a server that gathers its clients' lines in one log, and a client that tries it.

use cps_runtime::{cps, shifting};
use cps_std::thread::{self, Buffered, Io, Sender, TcpListener, TcpStream, channel};
use std::io::Result;
use std::net::SocketAddr;
use std::time::Duration;

const MAX_LINE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(60);

#[cps]
fn next_line(connection: &mut Buffered) -> Result<Option<String>> {
    Ok(connection.read_line(MAX_LINE).cps()?.map(|line| line.escape_ascii().to_string()))
}

#[cps]
fn serve(io: Io, mut client: Buffered, log: Sender<String>) -> Result<()> {
    while let Some(line) = io.timeout(PATIENCE, shifting!(|| next_line(&mut client).cps())).cps()?? {
        let reply = if log.send(line).cps().is_ok() { "stored\n" } else { "closed\n" };
        client.write(reply.as_bytes()).cps()?;
    }
    client.close().cps()
}

#[cps]
fn listen(io: Io, listener: TcpListener, log: Sender<String>) -> Result<()> {
    loop {
        let (client, log) = (Buffered::new(listener.accept().cps()?.0), log.clone());
        io.spawn(shifting!(move || {
            if let Err(error) = serve(io, client, log).cps() {
                println!("server: {error}");
            }
        }));
    }
}

#[cps]
fn send(io: Io, address: SocketAddr, line: &str) -> Result<()> {
    let mut server = Buffered::new(TcpStream::connect(io, address).cps()?);
    server.write(format!("{line}\n").as_bytes()).cps()?;
    let reply = next_line(&mut server).cps()?;
    println!("client: {line}: {}", reply.as_deref().unwrap_or("hung up"));
    Ok(())
}

fn main() -> Result<()> {
    thread::run(shifting!(|io: Io| -> Result<()> {
        let listener = TcpListener::bind(io, ([127, 0, 0, 1], 0).into())?;
        let (address, (log, entries)) = (listener.local_addr()?, channel(8));
        let server = io.spawn(shifting!(move || listen(io, listener, log).cps()));
        for line in ["started", "a line that goes on and on", "stopped"] {
            send(io, address, line).cps()?;
        }
        // The log ends when the listener and the last connection have dropped their senders.
        server.thread().cancel();
        while let Some(entry) = entries.receive().cps() {
            println!("log: {entry}");
        }
        Ok(())
    }))?
}
