#!/usr/bin/env python3
"""Compares the memcached example with `memcached -t 1`, in memory for waiting clients and in requests a second.

It needs Linux, and Debian's memcached and libmemcached-tools. It fails if a target is missed.
"""

import argparse
import contextlib
import getpass
import json
import re
import resource
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

HOST = "127.0.0.1"
MEMORY_MIB = "1024"  # Enough that neither server evicts, so both answer every get with a value.
HALF_REQUEST = b"set key 0 0 100\r\n" + b"x" * 50
SPARE_FILES = 100
SPEED_TARGET = 0.9


def build():
    command = ["cargo", "build", "--release", "--example", "memcached", "--message-format=json-render-diagnostics"]
    messages = subprocess.check_output(command, cwd=Path(__file__).parent.parent, text=True).splitlines()
    return next(filter(None, (json.loads(message).get("executable") for message in messages)))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("error: a server did not respond")
        time.sleep(0.05)


class Server:
    """Runs a command, which takes a port as its last argument, for the length of a `with`."""

    def __init__(self, command):
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        self.command = [*command, str(self.port)]

    def __enter__(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def connect(self):
        return socket.create_connection((HOST, self.port), timeout=30)

    def connections(self):
        """How many it has accepted, with the one that asks; 0 until it listens."""
        with contextlib.suppress(ConnectionRefusedError), self.connect() as client:
            client.sendall(b"stats\r\nquit\r\n")
            return int(re.search(rb"curr_connections (\d+)", client.makefile("rb").read())[1])
        return 0

    def resident_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


def memory(command, count):
    with Server(command) as server, contextlib.ExitStack() as clients:
        wait_until(server.connections)
        idle = server.resident_mib()
        for _ in range(count):
            clients.enter_context(server.connect()).sendall(HALF_REQUEST)
        wait_until(lambda: server.connections() > count)
        time.sleep(0.5)  # For it to read the last of them.
        return idle, server.resident_mib()


def speed(command, seconds):
    with Server(command) as server:
        wait_until(server.connections)
        load = ["memcaslap", "-s", f"{HOST}:{server.port}", "-T", "1", "-c", "64", "-t", f"{seconds}s"]
        report = subprocess.check_output(load, text=True, errors="replace")
    if not re.search(r"^get_misses: 0$", report, re.MULTILINE):
        sys.exit(f"error: {command[0]} lost items:\n{report}")
    return int(re.search(r"TPS: (\d+)", report)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=2, help="for each server in each round")
    options = parser.parse_args()

    files, most_files = options.connections + SPARE_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if files > most_files:
        sys.exit(f"error: this needs {files} file descriptors, and `ulimit -Hn` is {most_files}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # As root, memcached starts only if it is given a user.
    memcached = ["memcached", "-t", "1", "-u", getpass.getuser(), "-c", str(max(files, 1024))]
    servers = {
        "example": [build(), "--listen", HOST, "--memory", MEMORY_MIB, "--port"],
        "memcached": [*memcached, "-l", HOST, "-m", MEMORY_MIB, "-p"],
    }

    print(f"Resident MiB, idle and with {options.connections:,} half-sent requests")
    held = {}
    for name, command in servers.items():
        idle, held[name] = memory(command, options.connections)
        print(f"  {name:10} {idle:8.1f} {held[name]:8.1f}")
    memory_ratio = held["example"] / held["memcached"]
    print(f"  ratio {memory_ratio:.2f}, target below 1")

    rates = {name: [] for name in servers}
    for number in range(options.rounds):
        # Each goes first in turn, so that a drift in the machine's load favours neither.
        for name in sorted(servers, reverse=number % 2 == 1):
            rates[name].append(speed(servers[name], options.seconds))
    print("Requests a second under memcaslap: the median, then each round")
    for name, rounds in rates.items():
        print(f"  {name:10} {statistics.median(rounds):8.0f}  ", *rounds)
    speed_ratio = statistics.median(rates["example"]) / statistics.median(rates["memcached"])
    print(f"  ratio {speed_ratio:.2f}, target at least {SPEED_TARGET}")

    if memory_ratio >= 1 or speed_ratio < SPEED_TARGET:
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()
