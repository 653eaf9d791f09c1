//! Green threads, beside tokio on one thread. Each run makes its own scheduler.

use crate::group;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

const LOOPBACK: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const LONG: Duration = Duration::from_secs(60);

#[cps_runtime::cps]
mod green {
    use super::{LONG, LOOPBACK};
    use cps_runtime::shifting;
    use cps_std::thread::{Io, TcpListener, TcpStream, channel, run};

    pub fn spawn(n: u64) {
        let main = shifting!(move |io: Io| {
            let threads: Vec<_> = (0..n).map(|turn| io.spawn(shifting!(move || turn))).collect();
            for thread in threads {
                thread.join().cps().unwrap();
            }
        });
        run(main).unwrap();
    }

    pub fn give_way(n: u64) {
        run(shifting!(move |io: Io| (0..n).for_each(|_| io.yield_now().cps()))).unwrap();
    }

    pub fn pass(n: u64) {
        let main = shifting!(move |io: Io| {
            let (sender, receiver) = channel(1);
            io.spawn(shifting!(move || (0..n).for_each(|turn| sender.send(turn).cps().unwrap())));
            while receiver.receive().cps().is_some() {}
        });
        run(main).unwrap();
    }

    pub fn time_out(n: u64) {
        let main = shifting!(move |io: Io| {
            for _ in 0..n {
                io.timeout(LONG, shifting!(|| io.yield_now().cps())).cps().unwrap();
            }
        });
        run(main).unwrap();
    }

    fn bounce(stream: &TcpStream, n: u64) {
        for _ in 0..n {
            stream.write_all(b"x").cps().unwrap();
            stream.read(&mut [0]).cps().unwrap();
        }
    }

    pub fn echo(n: u64) {
        let main = shifting!(move |io: Io| {
            let listener = TcpListener::bind(io, LOOPBACK).unwrap();
            let client = TcpStream::connect(io, listener.local_addr().unwrap()).cps().unwrap();
            let server = listener.accept().cps().unwrap().0;
            let other = io.spawn(shifting!(move || bounce(&server, n)));
            bounce(&client, n);
            other.join().cps().unwrap();
        });
        run(main).unwrap();
    }
}

mod tasks {
    use super::{LONG, LOOPBACK};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    fn run(main: impl Future<Output = ()> + Send + 'static) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(runtime.spawn(main)).unwrap();
    }

    pub fn spawn(n: u64) {
        run(async move {
            for task in (0..n).map(|turn| tokio::spawn(async move { turn })).collect::<Vec<_>>() {
                task.await.unwrap();
            }
        });
    }

    pub fn give_way(n: u64) {
        run(async move {
            for _ in 0..n {
                tokio::task::yield_now().await;
            }
        });
    }

    pub fn pass(n: u64) {
        run(async move {
            let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
            tokio::spawn(async move {
                for turn in 0..n {
                    sender.send(turn).await.unwrap();
                }
            });
            while receiver.recv().await.is_some() {}
        });
    }

    pub fn time_out(n: u64) {
        run(async move {
            for _ in 0..n {
                tokio::time::timeout(LONG, tokio::task::yield_now()).await.unwrap();
            }
        });
    }

    async fn bounce(mut stream: TcpStream, n: u64) {
        for _ in 0..n {
            stream.write_all(b"x").await.unwrap();
            stream.read_u8().await.unwrap();
        }
    }

    pub fn echo(n: u64) {
        run(async move {
            let listener = TcpListener::bind(LOOPBACK).await.unwrap();
            let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let other = tokio::spawn(bounce(listener.accept().await.unwrap().0, n));
            bounce(client, n).await;
            other.await.unwrap();
        });
    }
}

group!(spawn_and_join: ours(n) => green::spawn(n), tokio(n) => tasks::spawn(n));
group!(yield_now: ours(n) => green::give_way(n), tokio(n) => tasks::give_way(n));
group!(channel: ours(n) => green::pass(n), tokio(n) => tasks::pass(n));
group!(timeout: ours(n) => green::time_out(n), tokio(n) => tasks::time_out(n));
group!(tcp_round_trip([1, 1000]): ours(n) => green::echo(n), tokio(n) => tasks::echo(n));
