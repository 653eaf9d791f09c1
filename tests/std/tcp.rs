//! TCP, between sockets that each test opens on loopback.

use crate::{MOMENT, PATIENCE, run};
use cps_runtime::{cps, shifting};
use cps_std::thread::{Io, TcpListener, TcpStream};
use socket2::{Domain, SockRef, Socket, Type};
use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

pub const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// The client's end of a new connection, and the server's.
#[cps]
pub fn pair(io: Io) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(io, LOOPBACK).unwrap();
    let client = TcpStream::connect(io, listener.local_addr().unwrap()).cps().unwrap();
    let (server, peer) = listener.accept().cps().unwrap();
    assert_eq!(peer, client.local_addr().unwrap());
    (client, server)
}

/// A connection whose client is a blocking socket, which can act without giving the scheduler a turn.
#[cps]
pub fn pair_with_blocking_client(io: Io) -> (std::net::TcpStream, TcpStream) {
    let listener = TcpListener::bind(io, LOOPBACK).unwrap();
    let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_nodelay(true).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    (client, listener.accept().cps().unwrap().0)
}

#[cps]
pub fn read_to_end(stream: &TcpStream) -> Vec<u8> {
    let (mut bytes, mut block) = (Vec::new(), vec![0; 1 << 16]);
    loop {
        match stream.read(&mut block).cps().unwrap() {
            0 => return bytes,
            count => bytes.extend_from_slice(&block[..count]),
        }
    }
}

#[test]
fn a_server_answers_clients_that_have_closed_their_half() {
    run(shifting!(|io: Io| {
        let listener = TcpListener::bind(io, LOOPBACK).unwrap();
        let address = listener.local_addr().unwrap();
        io.spawn(shifting!(move || {
            while let Ok((stream, _)) = listener.accept().cps() {
                io.spawn(shifting!(move || {
                    let request = read_to_end(&stream).cps();
                    stream.write_all(&request.repeat(2)).cps()
                }));
            }
        }));
        let clients = Vec::from_iter((0..20).map(|n| {
            io.spawn(shifting!(move || {
                let stream = TcpStream::connect(io, address).cps().unwrap();
                stream.write_all(&[n]).cps().unwrap();
                stream.shutdown(Shutdown::Write).unwrap();
                assert_eq!(read_to_end(&stream).cps(), [n, n]);
            }))
        }));
        for client in clients {
            client.join().cps().unwrap();
        }
    }));
}

#[test]
fn one_thread_reads_while_another_writes_more_than_the_buffers_hold() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let (client, bytes) = (Rc::new(client), Rc::new(Vec::from_iter(0..=250).repeat(1 << 16)));
        let (writer, sent) = (Rc::clone(&client), Rc::clone(&bytes));
        io.spawn(shifting!(move || {
            writer.write_all(&sent).cps().unwrap();
            writer.shutdown(Shutdown::Write).unwrap();
        }));
        io.spawn(shifting!(move || {
            let request = read_to_end(&server).cps();
            server.write_all(&request).cps()
        }));
        assert!(read_to_end(&client).cps() == *bytes);
    }));
}

#[test]
fn connecting_to_a_port_that_does_not_listen_is_refused() {
    run(shifting!(|io: Io| {
        // A client's port is taken, so nothing else can be listening there.
        let (client, _server) = pair(io).cps();
        let result = TcpStream::connect(io, client.local_addr().unwrap()).cps();
        assert_eq!(result.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    }));
}

#[test]
fn a_writer_that_waits_learns_that_its_peer_has_gone() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let block = vec![0; 1 << 20];
        while io.timeout(MOMENT, shifting!(|| client.write_all(&block).cps())).cps().is_ok() {}
        io.spawn(shifting!(move || drop(server)));
        while client.write_all(&block).cps().is_ok() {}
    }));
}

#[test]
fn a_socket_works_after_a_read_has_timed_out() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        assert!(io.timeout(MOMENT, shifting!(|| read_to_end(&server).cps())).cps().is_err());
        client.write_all(b"late").cps().unwrap();
        drop(client);
        assert_eq!(read_to_end(&server).cps(), b"late");
    }));
}

#[test]
fn cancelling_a_thread_closes_its_socket() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let reader = io.spawn(shifting!(move || read_to_end(&server).cps()));
        io.yield_now().cps();
        reader.thread().cancel();
        assert_eq!(read_to_end(&client).cps(), b"");
    }));
}

#[test]
fn a_socket_that_outlives_its_run_gives_errors_and_disturbs_no_other() {
    let old = run(shifting!(|io: Io| pair(io).cps()));
    run(shifting!(move |io: Io| {
        let (client, server) = pair(io).cps();
        assert!(old.0.read(&mut [0]).cps().unwrap_err().to_string().contains("has ended"));
        drop(old);
        io.spawn(shifting!(move || client.write_all(b"new").cps()));
        assert_eq!(read_to_end(&server).cps(), b"new");
    }));
}

#[test]
fn a_read_goes_on_past_the_urgent_mark() {
    run(shifting!(|io: Io| {
        let (mut client, server) = pair_with_blocking_client(io).cps();
        client.write_all(b"ab").unwrap();
        SockRef::from(&client).send_out_of_band(b"!").unwrap();
        client.write_all(b"cd").unwrap();
        // The event for all of it is collected before the first read.
        io.sleep(MOMENT).cps();
        let (mut bytes, mut block) = (Vec::new(), [0; 64]);
        while bytes.len() < 4 {
            let count = io.timeout(PATIENCE, shifting!(|| server.read(&mut block).cps())).cps().unwrap().unwrap();
            bytes.extend_from_slice(&block[..count]);
        }
        assert_eq!(bytes, b"abcd");
    }));
}

/// Blocks the whole system thread, so that the kernel delivers what was sent and the scheduler hears nothing of it.
pub fn let_the_kernel_deliver() {
    std::thread::sleep(20 * MOMENT);
}

#[test]
fn a_timeout_of_zero_reads_what_came_since_the_last_read() {
    run(shifting!(|io: Io| {
        let (mut client, server) = pair_with_blocking_client(io).cps();
        // The first comes after a read that would block, and the second after a short one.
        assert!(io.timeout(Duration::ZERO, shifting!(|| server.read(&mut [0; 9]).cps())).cps().is_err());
        for _ in 0..2 {
            client.write_all(b"x").unwrap();
            let_the_kernel_deliver();
            let count = io.timeout(Duration::ZERO, shifting!(|| server.read(&mut [0; 9]).cps().unwrap())).cps();
            assert_eq!(count, Ok(1));
        }
    }));
}

/// Writes until the kernel takes no more, and returns how much it took.
#[cps]
pub fn fill_up(io: Io, stream: &TcpStream) -> usize {
    let (block, mut sent) = (vec![0; 1 << 16], 0);
    loop {
        let before = sent;
        while let Ok(count) = io.timeout(Duration::ZERO, shifting!(|| stream.write(&block).cps())).cps() {
            sent += count.unwrap();
        }
        if sent == before {
            return sent;
        }
        // Acknowledgements that are on their way make more room.
        io.sleep(50 * MOMENT).cps();
    }
}

#[test]
fn a_timeout_of_zero_writes_into_room_that_came_since_the_last_write() {
    run(shifting!(|io: Io| {
        let (mut client, server) = pair_with_blocking_client(io).cps();
        client.read_exact(&mut vec![0; fill_up(io, &server).cps()]).unwrap();
        assert_eq!(io.timeout(Duration::ZERO, shifting!(|| server.write(b"x").cps().unwrap())).cps(), Ok(1));
    }));
}

#[test]
fn a_timeout_of_zero_accepts_a_client_that_came_since_the_last_try() {
    run(shifting!(|io: Io| {
        let listener = TcpListener::bind(io, LOOPBACK).unwrap();
        assert!(io.timeout(Duration::ZERO, shifting!(|| listener.accept().cps())).cps().is_err());
        let _client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let_the_kernel_deliver();
        assert_eq!(io.timeout(Duration::ZERO, shifting!(|| listener.accept().cps().is_ok())).cps(), Ok(true));
    }));
}

#[test]
fn accept_reports_a_listener_that_can_never_work() {
    // One is no stream, and the other was never told to listen.
    for kind in [Type::DGRAM, Type::STREAM] {
        run(shifting!(move |io: Io| {
            let socket = Socket::new(Domain::IPV4, kind, None).unwrap();
            socket.bind(&LOOPBACK.into()).unwrap();
            let listener = TcpListener::from_std(io, socket.into()).unwrap();
            assert_eq!(io.timeout(Duration::ZERO, shifting!(|| listener.accept().cps().is_err())).cps(), Ok(true));
        }));
    }
}
