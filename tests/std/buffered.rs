//! Connections with buffers.

use crate::tcp::{fill_up, let_the_kernel_deliver, pair, pair_with_blocking_client, read_to_end};
use crate::{MOMENT, run};
use cps_runtime::{cps, shifting};
use cps_std::thread::{Buffered, Io};
use fastrand::Rng;
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

/// A connection on which these bytes arrive in random pieces, and then the end.
#[cps]
fn receiving(io: Io, bytes: &'static [u8], seed: u64) -> Buffered {
    let (client, server) = pair(io).cps();
    client.set_nodelay(true).unwrap();
    io.spawn(shifting!(move || {
        for piece in bytes.chunks(Rng::with_seed(seed).usize(1..8)) {
            client.write_all(piece).cps().unwrap();
            io.sleep(Duration::ZERO).cps();
        }
    }));
    Buffered::new(server)
}

#[test]
fn lines_and_blocks_are_the_same_however_they_arrive() {
    for seed in 0..20 {
        run(shifting!(move |io: Io| {
            let mut input = receiving(io, b"four\r\n\nblockmore\nx", seed).cps();
            assert_eq!(input.read_line(4).cps().unwrap().unwrap(), b"four");
            assert_eq!(input.read_line(0).cps().unwrap().unwrap(), b"");
            assert_eq!(input.read_exact(5).cps().unwrap(), b"block");
            assert_eq!(input.read_line(4).cps().unwrap().unwrap(), b"more");
            assert_eq!(input.read(9).cps().unwrap(), b"x");
            assert_eq!(input.read_line(4).cps().unwrap(), None);
            assert_eq!(input.read(9).cps().unwrap(), b"");
        }));
    }
}

#[test]
fn what_is_too_long_or_cut_short_is_an_error_and_is_not_consumed() {
    for seed in 0..20 {
        run(shifting!(move |io: Io| {
            let mut input = receiving(io, b"fives\ncut", seed).cps();
            assert_eq!(input.read_line(4).cps().unwrap_err().kind(), ErrorKind::InvalidData);
            assert_eq!(input.read_line(5).cps().unwrap().unwrap(), b"fives");
            assert_eq!(input.read_line(5).cps().unwrap_err().kind(), ErrorKind::UnexpectedEof);
            assert_eq!(input.read_exact(usize::MAX).cps().unwrap_err().kind(), ErrorKind::UnexpectedEof);
            assert_eq!(input.read_exact(3).cps().unwrap(), b"cut");
        }));
    }
}

#[test]
fn a_timeout_loses_no_part_of_a_line() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let mut input = Buffered::new(server);
        client.write_all(b"ha").cps().unwrap();
        assert!(io.timeout(5 * MOMENT, shifting!(|| input.read_line(9).cps().is_ok())).cps().is_err());
        client.write_all(b"lf\n").cps().unwrap();
        assert_eq!(input.read_line(9).cps().unwrap().unwrap(), b"half");
    }));
}

#[test]
fn what_is_written_goes_out_before_a_read_waits_and_on_drop() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let (mut client, mut server) = (Buffered::new(client), Buffered::new(server));
        io.spawn(shifting!(move || {
            let line = server.read_line(9).cps().unwrap().unwrap().to_vec();
            server.write(&line).cps()
        }));
        client.write(b"echo\n").cps().unwrap();
        assert_eq!(client.read_exact(4).cps().unwrap(), b"echo");
    }));
}

#[test]
fn close_sends_small_and_large_writes_in_order() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let reader = io.spawn(shifting!(move || read_to_end(&server).cps()));
        let (mut output, mut sent, mut rng) = (Buffered::new(client), Vec::new(), Rng::with_seed(1));
        for byte in 0..200 {
            let piece = vec![byte; 1 << rng.u32(..18)];
            output.write(&piece).cps().unwrap();
            sent.extend_from_slice(&piece);
        }
        output.close().cps().unwrap();
        assert!(reader.join().cps().unwrap() == sent);
    }));
}

#[test]
fn closing_over_unread_input_still_delivers_the_reply() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        client.write_all(b"more than the server wants").cps().unwrap();
        let closer = io.spawn(shifting!(move || {
            let mut server = Buffered::new(server);
            server.write(&vec![7; 1 << 20]).cps().unwrap();
            server.close().cps()
        }));
        assert_eq!(crate::tcp::read_to_end(&client).cps().len(), 1 << 20);
        drop(client);
        closer.join().cps().unwrap().unwrap();
    }));
}

#[test]
fn close_does_not_wait_for_a_silent_peer_and_later_input_costs_it_no_reply() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let sent = fill_up(io, &server).cps();
        io.timeout(Duration::ZERO, shifting!(move || Buffered::new(server).close().cps())).cps().unwrap().unwrap();
        client.write_all(b"late").cps().unwrap();
        assert_eq!(read_to_end(&client).cps().len(), sent);
    }));
}

#[test]
fn a_reply_survives_input_that_comes_after_main_has_ended() {
    let (sent, reader) = run(shifting!(|io: Io| {
        let (mut client, server) = pair_with_blocking_client(io).cps();
        let sent = fill_up(io, &server).cps();
        Buffered::new(server).close().cps().unwrap();
        // This is dropped when the end of `main` cancels its thread.
        let (alive, ended) = std::sync::mpsc::channel::<()>();
        io.spawn(shifting!(move || drop(alive)));
        let reader = std::thread::spawn(move || {
            ended.recv().unwrap_err();
            client.write_all(b"late").unwrap();
            client.read_to_end(&mut Vec::new()).unwrap()
        });
        (sent, reader)
    }));
    assert_eq!(reader.join().unwrap(), sent);
}

#[test]
fn a_peer_that_never_closes_does_not_keep_the_run_going() {
    let mut client = run(shifting!(|io: Io| {
        let (client, server) = pair_with_blocking_client(io).cps();
        Buffered::new(server).close().cps().unwrap();
        client
    }));
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
}

#[test]
fn lines_that_were_read_ahead_do_not_hold_up_other_threads() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        client.write_all(&[b'\n'; 1000]).cps().unwrap();
        let mut server = Buffered::new(server);
        server.read_line(0).cps().unwrap();
        let other = io.spawn(shifting!(|| ()));
        for _ in 1..1000 {
            server.read_line(0).cps().unwrap();
        }
        assert!(other.is_finished());
    }));
}

#[test]
fn a_timeout_of_zero_reads_queued_input_even_if_the_output_is_stuck() {
    run(shifting!(|io: Io| {
        let (client, server) = pair(io).cps();
        let sent = fill_up(io, &server).cps();
        let mut server = Buffered::new(server);
        server.write(&[0; 16 << 10]).cps().unwrap();
        client.write_all(b"queued\n").cps().unwrap();
        let_the_kernel_deliver();
        let line = io.timeout(Duration::ZERO, shifting!(|| server.read_line(9).cps().unwrap().map(Vec::from))).cps();
        assert_eq!(line, Ok(Some(b"queued".to_vec())));
        // The next read has to wait, so it sends the output first.
        client.shutdown(Shutdown::Write).unwrap();
        io.spawn(shifting!(move || server.read_line(9).cps().is_ok()));
        assert_eq!(read_to_end(&client).cps().len(), sent + (16 << 10));
    }));
}
