"""Servers that refuse, fail or misbehave, and the secrets that they must not get or cause to be shown."""

import hashlib
import json
import shutil
import signal
import ssl
import struct
import subprocess
import time

import pytest
from hub_support import (  # noqa: F401
    ADDRESS,
    TOKEN,
    assert_converts_alike,
    fill_cache,
    hub_fixture,
    point_at,
    size_of,
    write_plain,
)
from mock_hub import MockHub, Reply, refusal
from support import COMMAND, INTERRUPTED, UNDER_WINE, fails, not_on_windows, run, tensors_of

MIB = 1 << 20


@pytest.fixture
def folder(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny"))
    return tmp_path / "tiny"


def at(place, reply, first=0, last=1 << 30):
    """Answers some requests of one place with `reply`."""
    return lambda request, _: reply if request.place == place and first <= request.number <= last else None


def assert_refused(tmp_path, saying, address=ADDRESS):
    message = fails("convert", address, "out.gguf", saying=saying)
    assert TOKEN not in message and "secret" not in message and not (tmp_path / "out.gguf").exists()


# ---- Retries


def test_rate_limits_cuts_and_expired_addresses_change_nothing(hub, tmp_path):
    folder = write_plain(tmp_path / "tiny", [3 * MIB] * 8)
    hub.publish("acme/tiny", folder)
    hub.uses_of_signature = 3

    def meddle(request, reply):
        if request.number % 5 == 0:
            return refusal(429, Retry_After="0") if request.number % 2 == 0 else refusal(503, Retry_After="0")
        if request.place == "store" and request.number % 5 in (1, 3):
            reply.cut_after = 5000 * request.number

    hub.meddle = meddle
    assert_converts_alike(ADDRESS, folder, "--type", "Q8_0")
    assert hub.sent == size_of(folder) and sum(request.place == "resolve" for request in hub.requests) > 2


@pytest.mark.parametrize(
    "reply",
    [
        refusal(429, RateLimit='"api";r=0;t=1', Retry_After="600"),
        refusal(429, RateLimit='"api";r=7;t=600', Retry_After="1"),
        refusal(502),
        Reply(body=b'{"sha": "cut short"}', cut_after=5),
    ],
)
def test_a_retry_waits_as_it_should(hub, folder, reply):
    hub.meddle, start = at("api", reply, last=0), time.monotonic()
    run("inspect", ADDRESS, timeout=60)
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize(("status", "wait", "tries"), [(429, "0", 6), (500, "0", 6), (429, "9999", 1), (501, "0", 1)])
def test_retries_come_to_an_end(hub, folder, tmp_path, status, wait, tries):
    hub.meddle = at("api", refusal(status, Retry_After=wait))
    assert_refused(tmp_path, [f"HTTP {status}", "later"])
    assert len(hub.requests) == tries


def test_the_cache_stands_in_for_a_hub_that_is_down_but_not_for_one_that_refuses(hub, folder, tmp_path):
    fill_cache(tmp_path, folder, "a" * 40)
    hub.meddle = at("api", refusal(503, Retry_After="0"))
    assert tensors_of(ADDRESS) == tensors_of(folder)
    hub.meddle = at("api", refusal(404, "RevisionNotFound"))
    assert_refused(tmp_path, "revision not found")


def test_a_store_that_denies_every_address_is_named_without_the_signature(hub, folder, tmp_path):
    hub.meddle = at("store", refusal(403), first=1)
    assert_refused(tmp_path, ["model.safetensors", "denies access"])


@pytest.mark.parametrize("reply", [refusal(429, Retry_After="300"), None])
@pytest.mark.parametrize("first", [0, 1])
def test_an_interrupt_ends_a_wait_or_a_stall(hub, folder, tmp_path, reply, first):
    """The first request is for the header, and the others for weights."""
    hub.meddle = at("store", reply, first)
    if not reply:
        hub.meddle = lambda request, _: time.sleep(60) if request.place == "store" and request.number >= first else None
    with subprocess.Popen([COMMAND, "convert", ADDRESS, "out.gguf"]) as process:
        while process.poll() is None and sum(request.place == "store" for request in hub.requests) <= first:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=15) == INTERRUPTED
    assert not list(tmp_path.glob("*out*"))


# ---- Tokens


@pytest.mark.parametrize("origin", ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HOME", "withheld"])
def test_the_token_goes_to_the_hub_alone(hub, folder, tmp_path, monkeypatch, origin):
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text(f"\ufeff{TOKEN}\r\n" if origin in ("HF_HOME", "withheld") else "outranked")
    (tmp_path / "other").write_text(TOKEN)
    if origin == "withheld":
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes")
    elif origin != "HF_HOME":
        monkeypatch.setenv(origin, "other" if origin == "HF_TOKEN_PATH" else f" {TOKEN}\n")
    run("convert", ADDRESS, "out.gguf")
    run("inspect", f"{hub.store}/files/{hub.publish('acme/tiny', folder)}/model.safetensors")
    sent = {(request.place, request.headers.get("Authorization")) for request in hub.requests}
    given = None if origin == "withheld" else f"Bearer {TOKEN}"
    assert sent == {("api", given), ("resolve", given), ("store", None)}


def test_a_page_of_the_listing_on_another_host_gets_no_token(hub, folder, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    (folder / "more").write_text("[]")
    link = f'</first>; rel="prev", <{hub.store}/files/{hub.publish("acme/tiny", folder)}/more>; rel="next"'
    hub.meddle = lambda request, reply: reply.headers.update(Link=link) if "/tree/" in request.path else None
    run("inspect", ADDRESS)
    assert hub.requests[2].path.endswith("/more") and "Authorization" not in hub.requests[2].headers


@pytest.mark.parametrize("has_token", [False, True])
@pytest.mark.parametrize(
    ("place", "reply", "saying"),
    [
        ("resolve", refusal(401, "GatedRepo", X_Error_Message=TOKEN), ["gated", "accept its terms", "HF_TOKEN"]),
        ("resolve", refusal(403, "GatedRepo"), ["gated", "HF_TOKEN"]),
        ("api", refusal(404, "RepoNotFound"), ["not found", "private", "HF_TOKEN"]),
        ("api", refusal(401), ["not found", "private", "HF_TOKEN"]),
        ("api", refusal(403, X_Error_Message=TOKEN), ["denies access", "HF_TOKEN"]),
        ("api", Reply(body=b"<html>Sign in to this network"), ["HF_ENDPOINT"]),
        ("api", Reply(body=b'{"sha": "../../outside"}'), ["HF_ENDPOINT"]),
    ],
)
def test_a_refusal_says_what_to_do(hub, folder, tmp_path, monkeypatch, has_token, place, reply, saying):
    monkeypatch.setenv("HF_TOKEN", TOKEN * has_token)
    hub.meddle = at(place, reply)
    assert_refused(tmp_path, saying)


def test_a_bad_token_is_named_and_not_shown(hub, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.meddle = at("api", refusal(401, X_Error_Message="Invalid credentials in Authorization header"))
    assert_refused(tmp_path, "rejects the token")
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\r\nSecond: line")
    assert_refused(tmp_path, "HF_TOKEN does not hold a token")


def test_the_password_and_query_of_a_url_are_sent_and_not_shown(hub, folder, tmp_path):
    url = f"{hub.store.replace('//', '//me:secret@')}/files/{hub.publish('acme/tiny', folder)}/%s?key=secret"
    for command in ("inspect", "check"):
        assert "secret" not in run(command, url % "model.safetensors").stdout
    assert all(request.query == "key=secret" and "Authorization" in request.headers for request in hub.requests)
    assert_refused(tmp_path, ["absent.gguf", "not found"], url % "absent.gguf")
    (folder / "bad.gguf").write_bytes(b"GGUF")
    assert_refused(tmp_path, "bad.gguf", url % "bad.gguf")


# ---- Files that change


def test_a_branch_that_moves_changes_nothing(hub, folder, tmp_path):
    newer = write_plain(tmp_path / "newer", seed=9)
    hub.uses_of_signature = 1
    hub.meddle = lambda *_: hub.publish("acme/tiny", newer) and None
    assert tensors_of(ADDRESS) == tensors_of(folder)


@pytest.mark.parametrize(
    ("place", "headers"),
    [
        ("resolve", {"X-Repo-Commit": "b" * 40}),
        ("resolve", {"X-Linked-ETag": f'W/"{"b" * 64}"'}),
        ("store", {"ETag": '"another"'}),
    ],
)
def test_another_version_is_refused(hub, folder, tmp_path, place, headers):
    hub.uses_of_signature = 1
    hub.meddle = lambda request, reply: reply.headers.update(
        headers if request.place == place and request.number else {}
    )
    assert_refused(tmp_path, "changed on the server")


@pytest.mark.parametrize("mark", ["ETag", "Last-Modified", "size"])
def test_a_file_that_is_replaced_on_a_web_server_is_refused(hub, folder, tmp_path, mark):
    newer = write_plain(tmp_path / "newer", [MIB, MIB + 1024 * (mark == "size")], seed=9) / "model.safetensors"

    def meddle(request, reply):
        is_late = reply.file and not request.headers["Range"].startswith("bytes=0-")
        reply.headers = {} if mark == "size" else {mark: "late" if is_late else "early"}
        reply.file = newer if is_late else reply.file

    hub.meddle = meddle
    assert_refused(
        tmp_path, "changed on the server", f"{hub.store}/files/{hub.publish('a/b', folder)}/model.safetensors"
    )


@pytest.mark.parametrize("headers", [{}, {"Content-Length": ""}])
def test_a_server_that_ignores_range_gives_a_small_file_right(hub, folder, headers):
    def meddle(request, reply):
        reply.ignores_range = True
        reply.headers |= headers

    hub.meddle = meddle
    assert tensors_of(ADDRESS) == tensors_of(folder)
    assert tensors_of(f"{hub.store}/files/{hub.publish('a/b', folder)}/model.safetensors") == tensors_of(folder)


def test_a_server_that_ignores_range_is_refused_for_a_large_file(hub, tmp_path):
    hub.publish("acme/tiny", write_plain(tmp_path / "tiny", [MIB] * 34))
    hub.meddle = lambda request, reply: setattr(reply, "ignores_range", True)
    fails("convert", ADDRESS, "out.gguf", "--include", "t33", saying="ignores Range")


@pytest.mark.parametrize(
    ("headers", "saying"),
    [
        ({"Content-Range": "bytes 999999-2000000/{}"}, "another range"),
        ({"Content-Range": "bytes 0-9/{}"}, "more bytes"),
        ({"Content-Range": "nonsense"}, "another range"),
        ({"Content-Encoding": "gzip"}, "compresses"),
    ],
)
def test_other_bytes_than_were_asked_for_are_refused(hub, folder, tmp_path, headers, saying):
    wrong = {name: value.format(size_of(folder)) for name, value in headers.items()}
    hub.meddle = lambda request, reply: reply.headers.update(wrong if request.place == "store" else {})
    assert_refused(tmp_path, saying)


# ---- Addresses, listings and redirects


@pytest.mark.parametrize("address", ["hf://", "hf://name", "hf://a/..", "hf://a/b@", "hf://a/b@..%2Fc", "hf://a/b?c"])
def test_a_malformed_address_is_refused_without_a_request(hub, address):
    fails("inspect", address, saying="expected hf://owner/name")
    assert not hub.requests


def test_what_the_repository_lacks_is_named(hub, folder):
    fails("inspect", f"{ADDRESS}/absent.gguf", saying="absent.gguf: not found in the repository")
    fails("inspect", f"{ADDRESS}/../other/model.safetensors", saying="not found in the repository")
    fails("inspect", f"{ADDRESS}@absent", saying="revision not found")


@pytest.mark.parametrize("path", ["../a.json", "b/../../a.json", "/a.json", "..\\a.json", "./a.json", "a" * 2000])
def test_a_listing_cannot_name_a_path_outside(hub, folder, tmp_path, path):
    hub.meddle = at("api", Reply(body=json.dumps([{"type": "file", "path": path, "size": 2}]).encode()), first=1)
    fails("convert", ADDRESS, "out/", saying="the hub's listing")
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["tiny"]


def test_pages_and_redirects_have_limits(hub, folder, tmp_path):
    hub.meddle = at("api", Reply(200, {"Link": '</api/models/acme/tiny/tree/main>; rel="next"'}, b"[]"), first=1)
    assert_refused(tmp_path, "1000 pages")
    hub.meddle = at("resolve", Reply(307, {"Location": "again?key=secret"}))
    assert_refused(tmp_path, "more than 20 times")
    hub.meddle = at("resolve", Reply(302, {"Location": (folder / "model.safetensors").as_uri()}))
    assert_refused(tmp_path, "not http")


# ---- The machine


@not_on_windows("Windows has WinHTTP in place of libcurl")
def test_without_libcurl_it_says_what_to_install_and_the_cache_serves_offline(hub, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_LIBCURL", str(tmp_path / "absent.so"))
    assert_refused(tmp_path, "apt install libcurl4")
    fill_cache(tmp_path, folder, "a" * 40)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert tensors_of(ADDRESS) == tensors_of(folder)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_a_proxy_is_used_unless_the_host_is_exempt(hub, folder, monkeypatch, variable):
    with MockHub() as proxy:
        monkeypatch.setenv(variable, proxy.endpoint)
        fails("inspect", ADDRESS, saying="repository not found")
        assert proxy.requests and not hub.requests
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        run("inspect", ADDRESS)


def trust_in_wine(certificate, request):
    """Puts it in the store of the build's own Wine prefix, until the test ends."""
    der = ssl.PEM_cert_to_DER_cert(certificate.read_text())
    key = rf"HKCU\Software\Microsoft\SystemCertificates\Root\Certificates\{hashlib.sha1(der).hexdigest().upper()}"
    blob, reg = struct.pack("<3I", 32, 1, len(der)) + der, [COMMAND.with_name("run"), "reg"]
    subprocess.run([*reg, "add", key, "/v", "Blob", "/t", "REG_BINARY", "/d", blob.hex()], check=True)
    request.addfinalizer(lambda: subprocess.run([*reg, "delete", key, "/f"], check=True))


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_certificate_must_be_trusted_and_https_is_not_left(hub, folder, tmp_path, monkeypatch, request):
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub -keyout key -out certificate"
    names = "subjectAltName=IP:127.0.0.1,DNS:127.0.0.1"  # Wine reads only the second kind.
    subprocess.run(["openssl", *making.split(), "-addext", names], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")
    with MockHub(tls=tls) as secure:
        point_at(secure, monkeypatch, tmp_path)
        secure.publish("acme/tiny", folder)
        assert_refused(tmp_path, "Windows' own store" if UNDER_WINE else "SSL_CERT_FILE")
        monkeypatch.setenv("SSL_CERT_FILE", "certificate")
        if UNDER_WINE:
            trust_in_wine(tmp_path / "certificate", request)
        assert tensors_of(ADDRESS) == tensors_of(folder)
        assert_refused(tmp_path, "certificate", f"{secure.store.replace('127.0.0.1', 'localhost')}/other-name.gguf")
        secure.meddle = at("resolve", Reply(302, {"Location": f"{hub.store}/signed"}))
        assert_refused(tmp_path, "not https")
