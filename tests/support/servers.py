"""HTTP servers on the loopback address."""

import hashlib
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    def dispatch(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):
            self.server.app.handle(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = dispatch

    def send(self, status, body=b"", headers=None, cut=None):
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})}
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut])

    def log_message(self, *args):
        pass


@contextmanager
def serving(app):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
    server.app, app.url = app, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
    try:
        yield app
    finally:
        server.shutdown()
        server.server_close()


class FileServer:
    """Serves `files` by path, with ranges. `faults` lists, by path, what goes wrong with the next requests."""

    def __init__(self):
        self.files, self.faults, self.seen = {}, {}, []

    def handle(self, exchange):
        path, wanted = exchange.path, exchange.headers.get("Range")
        self.seen.append((path, wanted))
        fault = self.faults[path].pop(0) if self.faults.get(path) else {}
        time.sleep(fault.get("sleep", 0))
        if "status" in fault or path not in self.files:
            return exchange.send(fault.get("status", 404), headers=fault.get("headers"))
        data = self.files[path]
        tag = f'"{hashlib.md5(data).hexdigest()}"'
        headers = {"ETag": tag, **fault.get("headers", {})}
        if not wanted or exchange.headers.get("If-Range", tag) != tag or fault.get("no_ranges"):
            return exchange.send(200, data, headers, fault.get("cut"))
        start = int(wanted.removeprefix("bytes=").rstrip("-"))
        if start >= len(data):
            return exchange.send(416, headers={"Content-Range": f"bytes */{len(data)}"})
        headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        return exchange.send(206, data[start:], headers, fault.get("cut"))
