"""A Hugging Face hub on loopback, for the tests and the benchmark. It serves folders as repositories, and redirects
large files to signed URLs on a second server, as the real one does."""

import contextlib
import hashlib
import json
import os
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, quote, unquote, urlsplit

LARGE_BYTES = 1 << 10
SIGNATURE = "Signature=secret"


@dataclass
class Reply:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    file: Path | None = None  # In place of the body, with the range that is asked for unless `ignores_range`.
    ignores_range: bool = False
    cut_after: int | None = None  # Bytes of the body.


@dataclass
class Request:
    place: str  # "api", "resolve" or "store".
    path: str
    query: str
    headers: dict[str, str]
    number: int  # Among those of its place, from 0.
    sent: int = 0


def refusal(status: int, code: str = "", **headers: str) -> Reply:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(status, named | ({"X-Error-Code": code} if code else {}), b'{"error": "no"}')


def tag_of(file: Path) -> str:
    """Stands in for its hash."""
    facts = file.stat()
    digest = hashlib.sha256(f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns}".encode()).hexdigest()
    return digest if facts.st_size >= LARGE_BYTES else digest[:40]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    hub: "MockHub"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        hub = self.server.hub
        with hub.answering(self.server, self.path, dict(self.headers)) as (request, reply):
            time.sleep(hub.latency)
            first, size = 0, reply.file.stat().st_size if reply.file else len(reply.body)
            asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            if reply.file and asked and not reply.ignores_range:
                first, last = int(asked[1]), min(int(asked[2] or size), size - 1)
                reply.status = 206 if first < size else 416
                reply.headers.setdefault("Content-Range", f"bytes {first}-{last}/{size}")
                size = max(0, last + 1 - first)
            self.send_response(reply.status)
            for name, value in ({"Content-Length": str(size)} | reply.headers).items():
                if value:
                    self.send_header(name, value)
            self.end_headers()
            self.close_connection |= reply.cut_after is not None or reply.headers.get("Content-Length") == ""
            if self.command == "GET":
                self.send_body(request, reply, first, size if reply.cut_after is None else min(size, reply.cut_after))

    def send_body(self, request: Request, reply: Reply, first: int, size: int) -> None:
        if not reply.file:
            self.wfile.write(reply.body[:size])
            return
        start, rate = time.perf_counter(), self.server.hub.bytes_per_second
        with reply.file.open("rb") as file:
            while request.sent < size:
                count = min(size - request.sent, 1 << 19)
                request.sent += count
                time.sleep(max(0, start + request.sent / rate - time.perf_counter()))
                self.connection.sendfile(file, first + request.sent - count, count)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass


class MockHub:
    """Use it as a context manager. `meddle` may change or replace each reply before it is sent."""

    def __init__(self, latency: float = 0, bytes_per_second: float = 1e12, tls: ssl.SSLContext | None = None) -> None:
        self.latency, self.bytes_per_second = latency, bytes_per_second
        self.page_size = 1000
        self.uses_of_signature = 1 << 30
        self.meddle: Callable[[Request, Reply], Reply | None] = lambda request, reply: None
        self.requests: list[Request] = []
        self.most_at_once = 0
        self._at_once = 0
        self._counts: dict[str, int] = {}
        self._revisions: dict[tuple[str, str], str] = {}
        self._folders: dict[str, Path] = {}
        self._signed: list[tuple[Path, int]] = []
        self._lock = threading.Lock()
        self._servers = [_Server(("127.0.0.1", 0), _Handler) for _ in range(2)]
        for server in self._servers:
            server.hub = self
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
        scheme = "https" if tls else "http"
        self.endpoint, self.store = (f"{scheme}://127.0.0.1:{server.server_port}" for server in self._servers)

    def __enter__(self) -> Self:
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def publish(self, repository: str, folder: Path, revision: str = "main") -> str:
        """`repository` has a kind before it, unless it is a model. Returns the commit. The second server also has the
        folder, as plain files under /files/COMMIT/."""
        commit = hashlib.sha1(os.fsencode(folder)).hexdigest()
        self._folders[commit] = folder
        self._revisions[repository, revision] = self._revisions[repository, commit] = commit
        return commit

    def environment(self, home: Path) -> dict[str, str]:
        """This process's, but with this hub, a cache in `home`, and no token or proxy."""
        kept = {k: v for k, v in os.environ.items() if not re.match(r"HF_|HUGGING|(?i:.*_proxy$)", k)}
        return kept | {"HF_ENDPOINT": self.endpoint, "HF_HOME": str(home), "HF_HUB_DISABLE_TELEMETRY": "1"}

    @property
    def sent(self) -> int:
        """Bytes of files."""
        return sum(request.sent for request in self.requests)

    @contextlib.contextmanager
    def answering(self, server: _Server, url: str, headers: dict[str, str]) -> Iterator[tuple[Request, Reply]]:
        parts = urlsplit(url)
        place = "store" if server is self._servers[1] else "api" if parts.path.startswith("/api/") else "resolve"
        with self._lock:
            self._counts[place] = self._counts.get(place, -1) + 1
            request = Request(place, parts.path, parts.query, headers, self._counts[place])
            self.requests.append(request)
            reply = {"api": self._api, "resolve": self._resolve, "store": self._stored}[place](request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            yield request, self.meddle(request, reply) or reply
        finally:
            with self._lock:
                self._at_once -= 1

    def _commit(self, repository: str, revision: str) -> str | Reply:
        if not any(repository == known for known, _ in self._revisions):
            return refusal(401, X_Error_Message="Invalid username or password.")
        return self._revisions.get((repository, unquote(revision))) or refusal(404, "RevisionNotFound")

    def _api(self, request: Request) -> Reply:
        found = re.fullmatch(r"/api/(?:models/)?(.+?)(?:/(revision|tree)(?:/([^/]+))?)?", request.path)
        assert found
        commit = self._commit(found[1], found[3] or "main")
        if isinstance(commit, Reply):
            return commit
        folder = self._folders[commit]
        paths = sorted(folder.rglob("*"))
        if found[2] != "tree":
            siblings = [{"rfilename": str(path.relative_to(folder))} for path in paths if path.is_file()]
            return Reply(body=json.dumps({"id": found[1], "sha": commit, "siblings": siblings}).encode())
        first = int(parse_qs(request.query).get("cursor", ["0"])[0])
        items = []
        for path in paths[first : first + self.page_size]:
            size, tag = path.stat().st_size, tag_of(path)
            item = {"type": "file" if path.is_file() else "directory", "path": str(path.relative_to(folder))}
            large = {"lfs": {"oid": tag, "size": size, "pointerSize": 130}} if size >= LARGE_BYTES else {}
            items.append(item | {"size": size, "oid": tag[:40]} | large)
        link = f'<{self.endpoint}{request.path}?recursive=true&cursor={first + self.page_size}>; rel="next"'
        return Reply(200, {"Link": link if first + self.page_size < len(paths) else ""}, json.dumps(items).encode())

    def _resolve(self, request: Request) -> Reply:
        found = re.fullmatch(r"/(.+?)/resolve/(?:([^/]+)/)?(.+)", request.path)
        commit = self._commit(found[1], found[2] or "main") if found else refusal(404)
        if isinstance(commit, Reply):
            return commit
        assert found
        file = self._folders[commit] / unquote(found[3])
        if not file.is_file():
            return refusal(404, "EntryNotFound")
        size, tag = file.stat().st_size, f'"{tag_of(file)}"'
        if size < LARGE_BYTES:
            return Reply(200, {"X-Repo-Commit": commit, "ETag": tag}, file=file)
        self._signed.append((file, self.uses_of_signature))
        location = f"{self.store}/signed/{len(self._signed) - 1}/{quote(file.name)}?{SIGNATURE}"
        headers = {"X-Repo-Commit": commit, "X-Linked-ETag": tag, "X-Linked-Size": str(size), "Location": location}
        return Reply(302, headers, b"Found.")

    def _stored(self, request: Request) -> Reply:
        _, kind, key, name = request.path.split("/", 3)
        if kind == "signed":
            file, uses = self._signed[int(key)]
            self._signed[int(key)] = file, uses - 1
            if uses <= 0 or request.query != SIGNATURE:
                return refusal(403)
        else:
            file = self._folders[key] / unquote(name)
        return Reply(200, {"ETag": f'"stored-{tag_of(file)}"'}, file=file) if file.is_file() else refusal(404)


@contextlib.contextmanager
def closed_port() -> Iterator[str]:
    """An endpoint that refuses connections: its port is held, and nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
