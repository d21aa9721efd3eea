"""A loopback server that treats what it is sent as Grafana Pyroscope's distributor does: the same
checks in the same order, with the same default limits and the same statuses by each route."""
import json
import re
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pprofs

HANG = "hang"
OUTAGE = "outage"  # what stores profiles is down
PUSH_API, LEGACY = "/push.v1.PusherService/Push", "/ingest"

MIB = 1 << 20
LIMITS = {"rate": 4 * MIB, "burst": 2 * MIB, "size": 4 * MIB, "samples": 16000, "depth": 1000,
          "older": 3600, "newer": 600, "labels": 30, "value": 2048,
          "body": None}  # that of a proxy in front
CONNECT_STATUSES = {"invalid_argument": 400, "resource_exhausted": 429, "unavailable": 503}


class _Refusal(Exception):
    """A code of the Connect protocol, and a reason. luasamp goes by a few words of those."""


def _require(condition, reason):
    if not condition:
        raise _Refusal("invalid_argument", reason)


def _unpack(packed, limits):
    profile = pprofs.decode(packed)
    _require(profile.size <= limits["size"], f"size exceeds limit of {limits['size']}")
    return profile


def _from_push_api(body, limits):
    (series,) = map(pprofs.fields, pprofs.fields(body)[1])
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(pprofs.fields, series[1])]
    _require(len(dict(pairs)) == len(pairs), "a label is given twice")
    (sample,) = map(pprofs.fields, series[2])
    return dict(pairs), _unpack(sample[1][0], limits)


def _from_legacy(name, query, body, limits):
    """The series' name is guessed from the sample types."""
    profile = _unpack(body, limits)
    kinds = [kind for kind, _ in profile.types]
    metric = ("wall" if "wall" in kinds else
              "process_cpu" if any("cpu" in kind for kind in kinds) else
              "memory" if any("space" in kind for kind in kinds) else kinds[-1])
    return {"__name__": metric, "__delta__": "false", "pyroscope_spy": query["spyName"],
            "service_name": name[1],
            **dict(pair.split("=", 1) for pair in name[2].split(",") if pair)}, profile


def _validate(labels, profile, limits):
    """Also cuts deep stacks, and gives each sample the labels under which it is filed."""
    _require(-limits["older"] < profile.start_ns / 1e9 - time.time() < limits["newer"],
             f"{labels}: too old or too new")
    _require(len(profile.samples) <= limits["samples"], f"{labels} exceeds the samples count limit")
    _require("-" not in "".join(kind for kind, _ in profile.types), "a dash in a sample type")
    for sample in profile.samples:
        sample.frames = sample.frames[:limits["depth"]]
        sample.labels = {**sample.labels, **labels}
        _require(len(sample.labels) <= limits["labels"], "too many labels")
        _require(max(map(len, sample.labels.values())) <= limits["value"], "a label is too long")
    _require(labels.get("__name__") and labels.get("service_name"), "a series without a name")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, address, body, is_down):
        """The status and the text."""
        server, query = self.server, dict(parse_qsl(address.query))
        name = re.fullmatch(r"([\w.\-/]+)\{(([\w.]+=[^,]+,?)*)\}", query.get("name", ""), re.ASCII)
        if server.limits["body"] and len(body) > server.limits["body"]:
            return 413, "<html>too large</html>"
        if address.path not in server.routes:
            return server.unknown_route
        is_legacy = address.path.endswith(LEGACY)
        if is_legacy and not (name and query.get("format") == "pprof"):
            return 400, "a bad name"
        if not is_legacy and self.headers["Content-Type"] != "application/proto":
            return 415, ""
        try:
            server.take(*(_from_legacy(name, query, body, server.limits) if is_legacy
                          else _from_push_api(body, server.limits)), is_down)
            return 200, ""
        except _Refusal as refusal:
            code, reason = refusal.args
        if is_legacy:
            return 429 if code == "resource_exhausted" else 422, f"{code}: {reason}"
        return CONNECT_STATUSES[code], json.dumps({"code": code, "message": reason})

    def do_POST(self):
        server, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers = server.script.pop(0) if server.script else (server.otherwise, {})
        text = "no \x1b[2J\n"
        if status in (None, OUTAGE):
            status, text = self.answer(address, body, status == OUTAGE)
        server.requests.append(SimpleNamespace(headers=self.headers, body=body, status=status,
                                               path=address.path, time=time.monotonic()))
        if status == HANG:
            server.closing.wait()
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *words):
        pass


class Pyroscope(ThreadingHTTPServer):
    """Answers with each (status, headers) of `script`, then with `otherwise`; None is to behave.
    A profile of which `chokes_on` is true fails as in an outage. Keywords replace LIMITS."""

    def __init__(self, script=(), otherwise=None, certificate=None, routes=(PUSH_API, LEGACY),
                 unknown_route=(404, "no such page"), chokes_on=lambda profile: False, **limits):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.otherwise, self.chokes_on = list(script), otherwise, chokes_on
        self.routes, self.unknown_route = routes, unknown_route
        self.limits = {**LIMITS, **limits}
        self.requests, self.profiles = [], []
        self._tokens, self._filled = self.limits["burst"], time.monotonic()
        self.closing = threading.Event()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def _limit_rate(self, size):
        """A token bucket, so what is larger than the burst never passes."""
        now = time.monotonic()
        self._tokens = min(self.limits["burst"],
                           self._tokens + (now - self._filled) * self.limits["rate"])
        self._filled = now
        if size > self._tokens:
            raise _Refusal("resource_exhausted", f"no room for {size} bytes")
        self._tokens -= size

    def take(self, labels, profile, is_down):
        self._limit_rate(profile.size + sum(len(key + value) for key, value in labels.items()))
        _validate(labels, profile, self.limits)
        if is_down or self.chokes_on(profile):
            raise _Refusal("unavailable", "nowhere to store it")
        profile.series = labels
        profile.type = ":".join([labels["__name__"], *profile.types[-1], *profile.period_type])
        # Queries take profiles of one series, type and millisecond for copies of one.
        stored = [(other.series, other.type, other.start_ns // 10**6) for other in self.profiles]
        if (labels, profile.type, profile.start_ns // 10**6) not in stored:
            self.profiles.append(profile)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *failure):
        self.closing.set()
        self.shutdown()
        self.server_close()
