"""A real daemon, over ZeroMQ and through the mailbox."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import zmq
from helpers import PUNCHIN, read, serving, wait_until, write_song

from punchin.bridge.client import Client
from punchin.bridge.home import Home
from punchin.bridge.protocol import Command, Reply

SHORT = {"spans": [{"start": 4801, "end": 52801}], "rate_hz": 48000, "settings": {"steps": 3}}
LONG = "render --seconds 300 --steps 200 --out long.wav --no-wait"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("served"))
    with serving(home):
        yield home


@pytest.fixture
def daemon(served, monkeypatch):
    monkeypatch.setenv("PUNCHIN_HOME", str(served.root))
    return served


def post(home, name, data):
    (home.mailbox / "draft").write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    (home.mailbox / "draft").rename(home.mailbox / f"{name}.request")
    return home.mailbox / f"{name}.reply"


def outcome(path):
    def ended():
        reply = json.loads(path.read_bytes()) if path.exists() else {"state": "queued"}
        return reply.get("state") not in ("queued", "running") and reply

    reply = wait_until(ended)
    path.unlink()
    return reply


def start_long_job(punchin):
    job_id = punchin(LONG).out.strip()
    wait_until(lambda: Client().job(job_id).fraction > 0)
    return job_id


def workers(pid):
    children = [
        child
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return [int(child) for child in children if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes()]


def test_the_daemon_gives_the_take_that_the_command_alone_does(punchin, served, monkeypatch):
    command = "render --seconds 3 --seed 5 --style rock --device cpu --out"
    punchin(command, "alone.wav --model sketch")
    monkeypatch.setenv("PUNCHIN_HOME", str(served.root))
    assert "sketch on cpu, fp32, seed 5" in punchin(command, "served.wav").err
    np.testing.assert_allclose(read("served.wav"), read("alone.wav"), atol=0.01)


def test_queue_status_cancel_and_wait(punchin, daemon):
    long_id = start_long_job(punchin)
    dropped, kept = (punchin(f"render --seconds 1 --no-wait --out {name}.wav").out.strip() for name in "ab")
    jobs = json.loads(punchin("status --json").out)["jobs"]
    assert [(job["id"], job["state"]) for job in jobs] == [
        (long_id, "running"),
        (dropped, "queued"),
        (kept, "queued"),
    ]
    assert jobs[0]["seconds_left"] > 0
    for job_id in (dropped, long_id):
        assert "is cancelled" in punchin("cancel", job_id).out
    assert punchin("wait", kept).out.strip() == str(Path("b.wav").absolute())
    assert "cancelled" in punchin("wait", long_id, code=1).err
    assert [path.name for path in Path().glob("*.wav")] == ["b.wav"]
    assert "no job" in punchin("wait nothing", code=1).err


def test_a_song_that_changes_while_its_job_waits_fails_the_job(punchin, daemon):
    long_id = start_long_job(punchin)
    job_id = punchin("inpaint", write_song("in.wav", 6), "--range 1-2 --out a.wav --no-wait").out
    write_song("in.wav", 3)
    punchin("cancel", long_id)
    assert "has changed" in punchin("wait", job_id, code=1).err


def test_a_mailbox_request_is_answered_with_its_take(daemon):
    (piece,) = outcome(post(daemon, "one", {"type": "submit", "request": SHORT}))["pieces"]
    assert (piece["position"], read(piece["path"]).shape) == (4801, (48000, 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"model": "diffrhythm"}}, "punchin models download"),
        ({"settings": {"model": "/some/folder"}}, "not a folder"),
        ({"output": {"path": "a.wav"}}, "no output path"),
        ({"spans": [{"start": 9, "end": 3}]}, "after it starts"),
        ({"spans": [{"start": 0, "end": 48000 * 601}]}, "at most 600 s"),
        ({"lyric": []}, "unknown field `lyric`"),
        ({"context": [{"sources": [{"path": "gone.wav"}], "position": 0, "length": 99999}]}, "no audio file"),
    ],
)
def test_the_mailbox_refuses_with_a_reason_and_never_downloads(daemon, change, message):
    assert message in outcome(post(daemon, "bad", {"type": "submit", "request": SHORT | change}))["error"]
    assert not daemon.models.exists()


@pytest.mark.parametrize(
    "data", [b"", b"\xff\xfe", b"[" * 100000, b'{"type":"\xff"}', b" " * 4_000_001], ids=len
)
def test_junk_is_refused(daemon, data):
    assert outcome(post(daemon, "junk", data))["type"] == "refusal"


def test_the_socket_is_local_and_needs_the_private_token(daemon):
    address = json.loads(daemon.address_file.read_text())
    assert address["endpoint"].startswith("tcp://127.0.0.1:")
    assert daemon.run.stat().st_mode & 0o077 == 0
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(address["endpoint"])
        for token, kind in (
            ([], "refusal"),
            ([b"wrong"], "refusal"),
            ([address["token"].encode()], "status"),
        ):
            socket.send_multipart([*token, b'{"type": "status"}'])
            assert socket.recv_json()["type"] == kind


def test_a_second_daemon_is_refused(daemon):
    second = subprocess.run([PUNCHIN, "serve"], capture_output=True, text=True, timeout=30)
    assert "already running" in second.stderr
    assert Client().is_running()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_dead_worker_costs_one_job_and_the_daemon_has_no_torch(punchin, daemon):
    job_id, pid = start_long_job(punchin), Client().status().pid
    os.kill(*workers(pid), signal.SIGKILL)
    assert "process died" in punchin("wait", job_id, code=1).err
    punchin("render --seconds 1 --out a.wav")
    assert "libtorch" not in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_after_a_killed_daemon_no_wait_starts_another(punchin, home):
    with serving(home) as process:
        reply = post(home, "lost", {"type": "submit", "request": SHORT | {"settings": {"steps": 1000}}})
        wait_until(reply.exists)
        (worker,) = workers(process.pid)
        process.kill()
    wait_until(lambda: not Path(f"/proc/{worker}/exe").exists())
    assert "No daemon" in punchin("status", code=1).err
    job_id = punchin("render --model sketch --seconds 1 --out a.wav --no-wait").out
    try:
        punchin("wait", job_id)
    finally:
        punchin("stop")
    assert "stopped before" in outcome(reply)["error"]
    assert len(read("a.wav")) == 44100


def test_the_protocol_page_names_every_field_and_its_example_runs(daemon, capsys):
    page = (Path(__file__).parents[1] / "docs/protocol.md").read_text(encoding="utf-8")
    for definition in msgspec.json.schema_components([Command, Reply])[1].values():
        assert all(re.search(rf"\b{name}\b", page) for name in definition["properties"])
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert read(capsys.readouterr().out.strip()).shape == (8 * 48000, 2)
