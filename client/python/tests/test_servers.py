"""Servers that start, stop, refuse and come back."""

import socket
import subprocess
import sys
import threading
import time

import pytest

import lineval


def listens(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def check_one_line(raised, reason, advice):
    assert raised.value.reason == reason
    assert advice in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_server_never_reached_is_an_error_at_once(connect, served):
    served.kill()
    client = connect(served.address, patience=3600)
    for call in (lambda: client.run({}), lambda: next(client.watch("a"))):
        with pytest.raises(lineval.UnavailableError) as raised:
            call()
        check_one_line(raised, "SERVER_UNREACHABLE", "start it with `lineval serve`")


def test_a_wrong_token_says_what_to_do(connect, served, monkeypatch):
    for token, reason in (("wrong", "TOKEN_WRONG"), (None, "TOKEN_MISSING")):
        with pytest.raises(lineval.UnauthenticatedError) as raised:
            next(connect(served.address, token=token).watch("a"))
        check_one_line(raised, reason, "LINEVAL_TOKEN")
    monkeypatch.setenv("LINEVAL_TOKEN", "t\n")
    assert connect(served.address).count_tokens(["a"]) == [1]


def test_a_run_and_its_watcher_outlive_crashes(connect, served):
    driver, watcher = connect(served.address, token="t"), connect(served.address, token="t")
    asked, seen = [], []
    run = driver.run({"eval": {"client": None}, "limits": {"max_steps": 5}})
    events = watcher.watch(run.id)
    assert next(events).pending.step == 1
    watching = threading.Thread(target=lambda: seen.extend(events))
    watching.start()

    def answer(prompt):
        asked.append(prompt.step)
        if prompt.step in (1, 4):
            served.restart()
        return str(prompt.step)

    assert driver.resume(run.id, eval=answer).output == "5"
    watching.join(60)
    assert asked == [event.number for event in seen if isinstance(event, lineval.Step)] == [1, 2, 3, 4, 5]
    waits = [event.pending.step for event in seen[:-1] if isinstance(event, lineval.Run) and event.pending.step]
    assert waits == sorted(set(waits) - {1})
    assert seen[-1].state == lineval.RunState.RUN_STATE_FINISHED


def test_patience_runs_out(connect, served):
    client = connect(served.address, token="t", patience=0.3)
    client.count_tokens([])
    served.kill()
    with pytest.raises(lineval.UnavailableError):
        client.count_tokens([])


def test_a_private_server_ends_with_its_client(tmp_path, served, monkeypatch):
    # Loopback must not go through a proxy, which here is dead.
    served.kill()
    monkeypatch.setenv("http_proxy", f"http://{served.address}")
    monkeypatch.delenv("no_proxy", raising=False)
    argv = ["echo", "it's $HOME"]
    with lineval.Client.start(database=tmp_path / "my runs.db", allow_commands=[argv]) as client:
        assert argv[1] in client.run({"eval": {"command": {"argv": argv}}, "limits": {"max_steps": 1}}).output
        with lineval.Client(client.address) as stranger, pytest.raises(lineval.UnauthenticatedError):
            stranger.count_tokens([])
    assert not listens(client.address)
    client.close()
    with pytest.raises(lineval.LinevalError, match="closed"):
        client.count_tokens([])


def test_a_private_server_ends_with_a_killed_script():
    script = "import lineval, os; c = lineval.Client.start(); print(c.address, flush=True); os.kill(os.getpid(), 9)"
    address = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip()
    deadline = time.monotonic() + 60
    while listens(address):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_forked_child_leaves_its_parents_server_alone():
    script = "import lineval, os; s = lineval._server.Server({}); os.fork() or exit(); os.wait(); assert s.running()"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_server_that_cant_start_says_why(tmp_path):
    for options, advice in (
        ({"binary": tmp_path / "none"}, "go install"),
        ({"config": tmp_path / "no.yaml"}, "no.yaml"),
    ):
        with pytest.raises(lineval.UnavailableError) as raised:
            lineval.Client.start(**options)
        check_one_line(raised, "SERVER_NOT_STARTED", advice)
    with pytest.raises(lineval.InvalidArgumentError, match="db: unknown option"):
        lineval.Client.start(db="runs.db")
