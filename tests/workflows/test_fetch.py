"""`fetch`, against a loopback server that follows OpenNeuro's documented API."""

import hashlib
import json
import socket
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path

import pytest

from neuroabstract.workflows import fetch

BOLD = "sub-013/ses-01/func/sub-013_ses-01_task-cpro_run-01_bold.nii.gz"
TOP = {
    "dataset_description.json": b'{"DatasetDOI": "10.18112/openneuro.ds003701.v1.0.0"}',
    "participants.tsv": b"participant_id\nsub-013\nsub-081\n",
    "task-cpro_bold.json": b'{"RepetitionTime": 0.785}',
    ".bidsignore": b"extra/\n",
}
FILES = TOP | {
    f"{subject}/ses-01/func/{subject}_ses-01_{ending}": f"{subject} {ending}".encode() * repeats
    for subject in ("sub-013", "sub-081")
    for ending, repeats in {
        "task-cpro_run-01_bold.nii.gz": 20_000,
        "task-cpro_run-01_events.tsv": 10,
        "task-rest_bold.nii.gz": 4_000,
    }.items()
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["query"]
        files = [
            {"id": name, "filename": name, "size": len(body), "urls": [f"{self.server.url}/{name}"]}
            for name, body in (FILES | {".gitattributes": b"*", "code/a.py": b"1"}).items()
        ]
        snapshot = {"id": "ds003701:1.0.1", "files": files}
        dataset = {"latestSnapshot": snapshot, "snapshots": [{"id": snapshot["id"]}]}
        answer = {"data": {"dataset": dataset, "snapshot": snapshot}}
        answer = answer if "ds003701" in query else {"data": {"dataset": None}}
        self.wfile.write(self.head(200, json.dumps(answer).encode()))

    def do_HEAD(self):
        body = FILES[self.path[1:]]
        self.head(200, body, ETag=f'"{hashlib.md5(body).hexdigest()}"')

    def do_GET(self):
        name, server = self.path[1:], self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((name, start))
        body = self.head(206 if start else 200, FILES[name][start:])
        if server.cuts[name] > 0:
            server.cuts[name] -= 1
            body = body[: len(body) // 2]
        elif server.corruptions[name] > 0:
            server.corruptions[name] -= 1
            body = body[::-1]
        self.wfile.write(body)

    def head(self, status, body, **headers):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(key, value)
        self.end_headers()
        return body


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture
def server(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    with Server(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.cuts, server.corruptions = [], Counter(), Counter()
        monkeypatch.setattr("openneuro._download.gql_url", f"{server.url}/crn/graphql")
        monkeypatch.setattr(fetch, "_RETRIES", 1)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def held():
    paths = [path for path in Path("raw").rglob("*") if path.is_file()]
    names = {path.relative_to("raw").as_posix(): path for path in paths}
    return {name: path.read_bytes() for name, path in names.items() if name[:6] != ".fetch"}


def having(*parts):
    return TOP | {name: body for name, body in FILES.items() if all(p in name for p in parts)}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], FILES),
        (["--events-only"], having("_events")),
        (["--participant-label", "081"], having("sub-081")),
        (["--participant-label", "sub-013", "--task", "cpro"], having("sub-013", "cpro")),
    ],
)
def test_the_size_comes_first_and_then_the_chosen_files(cli, server, words, expected):
    size = sum(map(len, expected.values())) / 1e6
    stated = f"ds003701 v1.0.1: {len(expected)} files, {size:.1f} MB"
    assert cli("fetch", "ds003701", "raw", *words, "--dry-run").out.startswith(stated)
    assert not server.requests and not Path("raw").exists()
    assert cli("fetch", "ds003701", "raw", *words).err.startswith(stated)
    assert held() == expected and not Path("raw/.fetch-partial").exists()


def test_a_cut_connection_resumes_where_it_stopped(cli, server):
    server.cuts[BOLD] = 3
    failed = cli.attempt("fetch", "ds003701", "raw")
    assert failed.status == 1 and BOLD in failed.err.splitlines()[-1]
    assert set(FILES) - set(held()) == {BOLD}
    cli("fetch", "ds003701", "raw")
    assert held() == FILES
    starts = [start for name, start in server.requests if name == BOLD]
    assert starts == sorted(set(starts)) and len(starts) == 4


def test_a_wrong_checksum_never_reaches_the_dataset(cli, server):
    server.corruptions[BOLD] = 3
    failed = cli.attempt("fetch", "ds003701", "raw")
    assert failed.status == 1 and f"{BOLD}: Hash mismatch" in failed.err.splitlines()[-1]
    assert BOLD not in held()
    cli("fetch", "ds003701", "raw")
    assert held() == FILES


def test_files_that_are_there_are_verified_and_a_changed_one_is_kept(cli, server):
    cli("fetch", "ds003701", "raw")
    server.requests.clear()
    Path("raw", BOLD).write_bytes(FILES[BOLD][::-1])
    Path("raw/task-cpro_bold.json").write_text("{}")
    assert "kept in raw/.fetch-replaced" in cli("fetch", "ds003701", "raw").err
    assert held() == FILES
    assert {n for n, _ in server.requests} == {BOLD, "task-cpro_bold.json"}
    assert Path("raw/.fetch-replaced/task-cpro_bold.json").read_text() == "{}"
    assert Path("raw/.fetch-replaced", BOLD).read_bytes() == FILES[BOLD][::-1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["3701", "raw"], "no OpenNeuro accession"),
        (["ds999999", "raw"], "no list of files for ds999999"),
        (["ds003701", "raw", "--participant-label", "13"], "no sub-13 in ds003701. It has 013"),
        (["ds003701", "raw", "--task", "nback"], "no task 'nback'"),
        (["ds003701", "."], "is not that of ds003701"),
    ],
)
def test_bad_requests(cli, server, words, message):
    Path("dataset_description.json").write_text('{"Name": "my own study"}')
    assert message in cli.fails("fetch", *words)


@pytest.mark.parametrize("description", [b'{"Name": "x"}', b'{"DatasetDOI": "openneuro.ds000001"}'])
def test_a_dataset_without_a_doi_of_its_own_can_be_resumed(cli, server, monkeypatch, description):
    monkeypatch.setitem(FILES, "dataset_description.json", description)
    cli("fetch", "ds003701", "raw", "--events-only")
    cli("fetch", "ds003701", "raw")
    assert held() == FILES
    Path("raw/.fetch.json").write_text('{"accession": "ds000001"}')
    assert "holds ds000001 and not ds003701" in cli.fails("fetch", "ds003701", "raw")


def test_a_failure_after_the_last_byte_keeps_its_file_out(cli, server, monkeypatch):
    client = import_module("openneuro._download")
    download = client._download_file

    async def broken_at_the_end(**options):
        await download(**options)
        if options["remote_path"] == BOLD:
            raise OSError("the disk failed")

    monkeypatch.setattr(client, "_download_file", broken_at_the_end)
    failed = cli.attempt("fetch", "ds003701", "raw")
    assert failed.status == 1 and f"{BOLD}: OSError: the disk failed" in failed.err
    assert set(FILES) - set(held()) == {BOLD}


def test_the_working_copy_of_one_task_names_no_absent_run(cli, server, monkeypatch):
    session, stem = "sub-013/ses-01", "sub-013_ses-01"
    cpro, rest = (f"func/{stem}_task-{name}_bold.nii.gz" for name in ("cpro_run-01", "rest"))
    targets = [
        f"ses-01/{cpro}",
        f"ses-01/{rest}",
        f"bids::{session}/{cpro}",
        f"bids::{session}/{rest}",
    ]
    scans, sidecar = f"{session}/{stem}_scans.tsv", f"{session}/fmap/{stem}_dir-AP_epi.json"
    for name, text in {
        scans: f"filename\tacq_time\n{rest}\t1\n{cpro}\tn/a\n",
        sidecar: json.dumps({"IntendedFor": targets, "EchoTime": 0.05}),
        "task-rest_bold.json": "{}",
    }.items():
        monkeypatch.setitem(FILES, name, text.encode())
    assert "link-fieldmaps" in cli("fetch", "ds003701", "raw", "--task", "cpro").out
    cli("link-fieldmaps", "raw", "work")
    assert Path("work", scans).read_text() == f"filename\tacq_time\n{cpro}\tn/a\n"
    assert json.loads(Path("work", sidecar).read_text()) == {
        "IntendedFor": targets[::2],
        "EchoTime": 0.05,
    }
    assert [path.name for path in Path("work").glob("task-*")] == ["task-cpro_bold.json"]
    assert "link-fieldmaps" not in cli("fetch", "ds003701", "raw").out
    assert held() == FILES
