"""`thresher ui`, `--ui` and `sc.uiWebUrl`, over HTTP."""

import json
import re
import signal
import socket
import subprocess

import pytest
from support import wait_for
from support.monitor import SAMPLE, Workbench, address_of, fetch, get

JOB = f"{SAMPLE.stem}-1"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("served"))
    bench.add_log(SAMPLE.read_bytes())
    with bench.serve() as url:
        yield bench, url


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0


def test_the_api_and_the_history_command_give_the_same(served):
    bench, url = served
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+", url)
    assert get(f"{url}/api/jobs") == json.loads(bench.thresher("history", "--json").stdout)
    assert get(f"{url}/api/jobs/{JOB}") == json.loads(bench.thresher("history", "--json", JOB).stdout)


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("", [2, 1, 0]),
        ("state=failed", [2]),
        ("limit=1&offset=1", [1]),
        ("search=SAMPLE+collect", [1]),
        (f"run={SAMPLE.stem}", [2, 1, 0]),
        ("run=another", []),
    ],
)
def test_jobs_can_be_filtered(served, query, numbers):
    assert [job["number"] for job in get(f"{served[1]}/api/jobs?{query}")] == numbers


def test_attempts_are_filtered_sorted_and_paged(served):
    base = f"{served[1]}/api/jobs/{JOB}"
    everything = get(f"{base}/attempts")["attempts"]
    slowest = sorted(everything, key=lambda each: -each["duration"])
    assert get(f"{base}/attempts?order=slowest&offset=1&limit=2") == {
        "total": len(everything),
        "attempts": slowest[1:3],
    }
    (lost,) = get(f"{base}/attempts?only=failures")["attempts"]
    assert lost["outcome"] == "lost" and get(f"{base}/attempts/{lost['id']}") == lost
    lanes = get(f"{base}/timeline")["workers"]
    assert sorted(row[0] for lane in lanes for row in lane["attempts"]) == [each["id"] for each in everything]
    assert [lane["id"] for lane in lanes if lane["lost"]] == [lost["worker"]]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("jobs/nothing", 404, "there is no job nothing"),
        (f"jobs/{SAMPLE.stem}-99", 404, "there is no job"),
        (f"jobs/{JOB}/attempts/999", 404, "no attempt 999"),
        ("jobs?limit=-1", 400, "limit must be a whole number"),
        ("jobs?state=happy", 400, "state must be one of running"),
        (f"jobs/{JOB}/attempts?limit=5000", 400, "at most 1000"),
    ],
)
def test_a_bad_request_is_told_why(served, path, status, message):
    with fetch(f"{served[1]}/api/{path}") as response:
        assert response.status == status and message in json.load(response)["error"]


def test_a_port_that_cannot_be_had_is_one_clear_line(served):
    bench, url = served
    port = url.rpartition(":")[2]
    expected = f"thresher: the monitor cannot listen on 127.0.0.1 port {port}: Address already in use\n"
    assert bench.thresher("ui", "--port", port, status=2).stderr == expected
    assert "0 to 65535" in bench.thresher("ui", "--port", 70_000, status=2).stderr


def test_ctrl_c_stops_it_quietly(bench):
    with bench.start("ui", "--port", 0) as server:
        assert get(f"{address_of(server.stdout.readline())}/api/jobs") == []
        server.send_signal(signal.SIGINT)
        assert (server.wait(), len(server.stderr.readlines())) == (0, 1)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_runs_own_monitor_leads_to_its_job_and_goes_with_it(bench, served, ending):
    taken = served[1].rpartition(":")[2]
    (bench.folder / "uvicorn.py").write_text("raise SystemExit('a module of the user was imported')")
    program = bench.write("""
        sc = SparkContext("local[1]")
        sc.range(3).count()
        print(sc.uiWebUrl, sc.applicationId, flush=True)
        input()
    """)
    flags = ["--ui"] if ending == "kill" else []
    with bench.start("submit", *flags, "-D", f"spark.ui.port={taken}", program, stdin=subprocess.PIPE) as driver:
        link, run = driver.stdout.readline().split()
        url = address_of(link)
        assert url != served[1]
        assert [(job["run"], job["state"]) for job in get(f"{url}/api/jobs")] == [(run, "succeeded")]
        with fetch(url) as response:
            assert response.url == f"{url}/runs/{run}/current"
        if ending == "kill":
            assert driver.stderr.readline() == f"thresher: the monitor is at {link}\n"
            driver.kill()
        else:
            assert driver.communicate("\n") == ("", "")
        wait_for(lambda: not is_listening(url))
