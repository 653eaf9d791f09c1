#!/usr/bin/env python3
"""Drives the `rust-analyzer` on PATH over `sample.rs`: no false errors; hover, go-to-definition and completion work."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PROJECT = ROOT / "target/tmp/editor"
SOURCE = (HERE / "sample.rs").read_text()
DOCUMENT = {"uri": (PROJECT / "src/main.rs").as_uri()}
CONTENT_MODIFIED = -32801


class Server:
    def __init__(self):
        self.process = subprocess.Popen(["rust-analyzer"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=PROJECT)
        self.count = 0

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self):
        length = int(self.process.stdout.readline().split()[1])
        self.process.stdout.readline()
        return json.loads(self.process.stdout.read(length))

    def ask(self, method, **params):
        self.count += 1
        self.send(id=self.count, method=method, params=params)
        while (reply := self.receive()).get("id") != self.count or "method" in reply:
            pass
        if reply.get("error", {}).get("code") == CONTENT_MODIFIED:
            time.sleep(1)
            return self.ask(method, **params)
        return reply["result"]

    def wait_until_loaded(self):
        while not self.receive().get("params", {}).get("quiescent"):
            pass


def position(text, marked):
    """Where the `|` of `marked` is in `text`."""
    before = text[: text.index(marked.replace("|", "")) + marked.index("|")]
    return {"line": before.count("\n"), "character": len(before.rsplit("\n", 1)[-1])}


def main():
    (PROJECT / "src").mkdir(parents=True, exist_ok=True)
    (PROJECT / "src/main.rs").write_text(SOURCE)
    shutil.copy(ROOT / "Cargo.lock", PROJECT)
    (PROJECT / "Cargo.toml").write_text(
        f'[package]\nname = "editor"\nedition = "2024"\n[workspace]\n[dependencies]\ncps-runtime.path = "{ROOT}/cps-runtime"\n'
    )
    server = Server()
    capabilities = {"experimental": {"serverStatusNotification": True}, "textDocument": {"diagnostic": {}}}
    options = {"checkOnSave": False, "cachePriming": {"enable": False}}
    server.ask("initialize", rootUri=PROJECT.as_uri(), capabilities=capabilities, initializationOptions=options)
    server.send(method="initialized", params={})
    server.wait_until_loaded()
    server.send(method="textDocument/didOpen", params={"textDocument": {**DOCUMENT, "languageId": "rust", "version": 0, "text": SOURCE}})

    def at(method, marked, text=SOURCE):
        return server.ask(f"textDocument/{method}", textDocument=DOCUMENT, position=position(text, marked))

    found = server.ask("textDocument/diagnostic", textDocument=DOCUMENT)["items"]
    checks = {"no diagnostics": ([it["message"] for it in found if it["severity"] <= 2], lambda got: not got)}
    for name in ("once", "multi"):
        declared = position(SOURCE, f"|{name}_text =")["line"]
        checks[f"hover in {name}"] = at("hover", f"|{name}_text.len()"), lambda got: "String" in str(got)
        checks[f"local in {name}"] = at("definition", f"|{name}_text.len()"), lambda got, line=declared: line in lines(got)
    checks["callee"] = at("definition", "+ |flip()"), lambda got: position(SOURCE, "fn |flip")["line"] in lines(got)
    for version, name in enumerate(("once", "multi"), 1):
        typing = SOURCE.replace(f"    {name}_text.len()", f"    {name}_text.pu\n    {name}_text.len()")
        change = {"textDocument": {**DOCUMENT, "version": version}, "contentChanges": [{"text": typing}]}
        server.send(method="textDocument/didChange", params=change)
        labels = [item["label"] for item in (at("completion", f"{name}_text.pu|", typing) or {}).get("items", [])]
        checks[f"completion in {name}"] = labels, lambda got: any(label.startswith("push_str") for label in got)
    server.process.kill()
    failures = {name: got for name, (got, is_right) in checks.items() if not is_right(got)}
    for name, got in failures.items():
        print(f"{name}: {str(got)[:500]}")
    print(f"{len(checks) - len(failures)} passed, {len(failures)} failed")
    return bool(failures)


def lines(locations):
    return [location["range"]["start"]["line"] for location in locations or []]


if __name__ == "__main__":
    sys.exit(main())
