"""Stands between the product and the real API server, on loopback, and makes chosen requests go wrong.

proxy.on("GET", r"/pods\\?.*continue=", reset, times=2)

A fault is a function of one `Exchange`. Whatever no rule claims is passed on untouched.
"""

import contextlib
import json
import re
import socket
import ssl
import struct
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

ALWAYS = 10**9


@dataclass
class Rule:
    method: str
    pattern: str
    fault: object
    skip: int
    times: int
    hits: int = 0


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError, urllib3.exceptions.HTTPError):  # either end may hang up at any time
            super().handle()

    def dispatch(self):
        self.proxy = self.server.proxy
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.proxy.fault_for(self)(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = dispatch

    def log_message(self, *_):
        pass

    def upstream(self):
        """The real server's response, still to be read."""
        headers = [(k, v) for k, v in self.headers.items() if k not in ("Host", "Accept-Encoding")]
        url, body = self.proxy.target + self.path, self.body or None
        return self.proxy.pool.urlopen(
            self.command, url, body=body, headers=urllib3.HTTPHeaderDict(headers), preload_content=False
        )

    def reply(self, status, body, headers=None):
        is_text = isinstance(body, str)
        body = body if isinstance(body, bytes) else (body if is_text else json.dumps(body)).encode()
        usual = {"Content-Type": "text/plain" if is_text else "application/json", "Content-Length": len(body)}
        self.start(status, usual | (headers or {}))
        self.wfile.write(body)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


def forward(exchange):
    response = exchange.upstream()
    headers = {name: response.headers[name] for name in ("Content-Type", "Retry-After") if name in response.headers}
    if "watch=" not in exchange.path or response.status != 200:
        exchange.reply(response.status, response.read(), headers)
        return
    exchange.proxy.watches.append((exchange.path, response))
    exchange.start(200, headers | {"Transfer-Encoding": "chunked"})
    exchange.close_connection = True
    with contextlib.closing(response):
        for chunk in response.read_chunked():
            exchange.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
    exchange.wfile.write(b"0\r\n\r\n")


def answer(status, body, headers=None):
    return lambda exchange: exchange.reply(status, body, headers)


def status_body(code, reason, message):
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    }


def throttled(retry_after=0):
    """As priority and fairness answers."""
    return answer(429, "Too many requests, please try again later.\n", {"Retry-After": retry_after})


unavailable = answer(503, status_body(503, "ServiceUnavailable", "etcd is out to lunch"))
expired = answer(410, status_body(410, "Expired", "The provided continue parameter is too old"))
# A watch is told in its stream, and not by the HTTP status.
watch_expired = answer(
    200, json.dumps({"type": "ERROR", "object": status_body(410, "Expired", "too old resource version")}) + "\n"
)


def reset(exchange):
    exchange.close_connection = True
    exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    exchange.connection.close()


def reset_midway(exchange):
    body = exchange.upstream().read()
    exchange.reply(200, body[: len(body) // 2], {"Content-Length": len(body)})
    reset(exchange)


def cut_short(exchange):
    """Half the body, in a reply that is well formed."""
    body = exchange.upstream().read()
    exchange.reply(200, body[: len(body) // 2])


def silence(exchange):
    exchange.close_connection = True
    exchange.proxy.closed.wait()


def late(seconds):
    """The server acts at once, and its reply takes that long to arrive."""
    return edited(lambda _: time.sleep(seconds))


def carried_out(then):
    """The server does as it is asked, and the client gets `then` in place of the reply."""

    def fault(exchange):
        exchange.upstream().read()
        then(exchange)

    return fault


def after(action, then=forward):
    """Holds the request back until `action` is done."""

    def fault(exchange):
        action()
        then(exchange)

    return fault


def edited(edit):
    """`edit` changes the JSON reply in place."""

    def fault(exchange):
        response = exchange.upstream()
        body = json.loads(response.read())
        edit(body)
        exchange.reply(response.status, body)

    return fault


class FaultProxy:
    """It presents the API server's own certificate, so TLS is verified as usual."""

    def __init__(self, plane, *, tls=True):
        self.target = plane.server
        self.pool = urllib3.PoolManager(maxsize=64, ca_certs=str(plane.ca_file), retries=False)
        self.closed = threading.Event()
        self.watches = []
        self._rules, self._requests, self._lock = [], [], threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
        self._server.socket.listen(64)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(plane.ca_file, plane.ca_file.with_suffix(".key"))
            self._server.socket = context.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
        self._server.proxy = self
        self.port = self._server.server_port
        self.server = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.kubeconfig = plane.write_kubeconfig(plane.token, server=self.server)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.drop_watches()
        self._server.shutdown()
        self._server.server_close()
        self.pool.clear()

    def on(self, method, pattern, fault, *, times=1, skip=0):
        """Of the requests whose path and query match, lets `skip` pass and hands the next `times` to `fault`."""
        self._rules.append(rule := Rule(method, pattern, fault, skip, times))
        return rule

    def seen(self, method, pattern):
        return [each for each in self._requests if each[0] == method and re.search(pattern, each[1])]

    def drop_watches(self, pattern=""):
        for path, response in list(self.watches):
            if re.search(pattern, path):
                with contextlib.suppress(OSError, ValueError, RuntimeError):  # it had ended already
                    response.shutdown()

    def fault_for(self, exchange):
        with self._lock:
            self._requests.append((exchange.command, exchange.path, exchange.body))
            for rule in self._rules:
                if rule.method == exchange.command and re.search(rule.pattern, exchange.path):
                    if rule.skip:
                        rule.skip -= 1
                    elif rule.hits < rule.times:
                        rule.hits += 1
                        return rule.fault
        return forward
