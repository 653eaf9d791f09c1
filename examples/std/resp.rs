//! Push parsers: reads replies in the protocol of Redis, from packets that end anywhere.

use cps_runtime::{cps, shifting};
use cps_std::parse::{Input, Parser};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MAX_LINE: usize = 80;
const MAX_STRING: usize = 1 << 20;
const MAX_ITEMS: usize = 100;
const MAX_DEPTH: u32 = 3;

#[cps]
fn length(input: &mut Input<'_>) -> Result<usize> {
    Ok(str::from_utf8(input.line(MAX_LINE).cps()?)?.parse()?)
}

/// One reply, as text.
#[cps]
fn reply(input: &mut Input<'_>, depth: u32) -> Result<String> {
    match input.byte().cps()? {
        b'+' | b':' => Ok(input.line(MAX_LINE).cps()?.escape_ascii().to_string()),
        b'$' => {
            let length = length(input).cps()?;
            let text = format!("\"{}\"", input.bytes(length, MAX_STRING).cps()?.escape_ascii());
            input.expect(b"\r\n").cps()?;
            Ok(text)
        }
        b'*' => {
            let count = length(input).cps()?;
            if count > MAX_ITEMS || depth == MAX_DEPTH {
                return Err("an array is too long or too deep".into());
            }
            let mut items = Vec::new();
            for _ in 0..count {
                items.push(reply(input, depth + 1)?);
            }
            Ok(format!("[{}]", items.join(", ")))
        }
        other => Err(format!("no reply starts with `{}`", other.escape_ascii()).into()),
    }
}

fn show(reply: Result<String>) {
    println!("  {}", reply.unwrap_or_else(|error| format!("error: {error}")));
}

fn main() {
    let mut replies = Parser::new(shifting!(|input: &mut Input<'_>| reply(input, 0).cps()));
    for packet in ["+OK\r\n*2\r\n$5\r\nhel", "lo\r\n*1\r\n:4", "2\r\n:7\r\n$9\r\ncut"] {
        println!("packet {packet:?}");
        replies.feed(packet.as_bytes()).for_each(show);
    }
    println!("end");
    replies.finish().for_each(show);
}
