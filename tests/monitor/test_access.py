"""Other users of the machine cannot read a run: the monitor's token, and the modes of the history folder."""

import json
import re
import subprocess

import psutil
import pytest
from support.monitor import SAMPLE, address_of, fetch, get

JOB = f"{SAMPLE.stem}-1"
DATA = "/api/", "/api/jobs", *(f"/api/jobs/{JOB}{rest}" for rest in ("", "/timeline", "/attempts", "/attempts/6"))
PAGES = "/", "/jobs", f"/jobs/{JOB}", f"/runs/{SAMPLE.stem}", "/static/main.js"
LINK = r"(http://127\.0\.0\.1:\d+)/\?token=([\w-]{32})"
WAITS = """
    sc = SparkContext("local[1]")
    sc.range(3).count()
    print(sc.uiWebUrl, flush=True)
    input()
"""


def status(url, **headers):
    with fetch(url, **{"Authorization": "", **headers}) as response:
        return response.status


@pytest.fixture(params=["thresher ui", "--ui", "uiWebUrl"])
def start(request, bench):
    """Starts a monitor in one of the three ways. Its link is the first line of its output."""
    bench.add_log(SAMPLE.read_bytes())
    script = "submit", *["--ui"] * (request.param == "--ui"), "-D", "spark.ui.port=0", bench.write(WAITS)
    command = ("ui", "--port", 0) if request.param == "thresher ui" else script
    return lambda: bench.start(*command, stdin=subprocess.PIPE)


def test_every_route_needs_a_token_that_only_the_link_reveals(bench, start):
    del bench.env["THRESHER_UI_TOKEN"]
    with start() as process:
        link = process.stdout.readline().strip()
        url, token = re.fullmatch(LINK, link).groups()
        assert status(link) == 200
        for path in *DATA, *PAGES:
            refused = {status(url + path + query) for query in ("", "?token=", "?token=%C3%A9", f"?token={token[1:]}")}
            assert refused | {status(url + path, Authorization="Bearer wrong")} == {401}
            assert status(f"{url}{path}?token={token}") == status(url + path, Authorization=f"Bearer {token}") == 200
        assert status(f"{url}/nothing") == 401
        top = psutil.Process(process.pid)
        assert token not in str([each.cmdline() for each in (top, *top.children(recursive=True))])
    assert not any(token in log.read_text() for log in bench.logs())


def test_the_variable_chooses_the_token(bench, start):
    bench.env["THRESHER_UI_TOKEN"] = "a&b c"
    with start() as process:
        url, query = process.stdout.readline().strip().split("/?")
        assert query == "token=a%26b%20c" and status(f"{url}/api/jobs") == 401
        assert get(f"{url}/api/jobs?{query}") == get(f"{url}/api/jobs", Authorization="Bearer a&b c")


def test_what_a_browser_would_send_to_another_port_opens_no_run(bench):
    bench.add_log(SAMPLE.read_bytes())
    with bench.start("ui", "--port", 0) as server:
        url = address_of(link := server.stdout.readline())
        with fetch(link.strip(), Authorization="") as page:
            cookie = page.headers["Set-Cookie"].partition(";")[0]
            (key,) = re.findall(r'name="session-key" content="(.+)"', page.read().decode())
            assert page.headers["Referrer-Policy"] == "no-referrer"
        value = cookie.partition("=")[2]
        for path in DATA:
            assert status(f"{url}{path}?token={value}", Cookie=cookie, Authorization=f"Bearer {value}") == 401
            assert status(url + path, Authorization=f"Bearer {key}") == 200
        with fetch(url, Authorization="", Cookie=cookie) as page:
            assert page.status == 200 and key not in page.read().decode()
        with fetch(f"{url}/api/jobs", Authorization="") as refusal:
            assert "needs its token" in json.load(refusal)["error"]


@pytest.mark.parametrize("logged", ["true", "false"])
def test_all_that_the_history_holds_is_private_whatever_the_umask(bench, logged):
    program = "os.umask(0); SparkContext().range(2).map(lambda n: 1 // n).count()"
    bench.submit(program, "--skip-bad-records", 1, "--conf", f"spark.eventLog.enabled={logged}")
    paths = [bench.history, *bench.history.rglob("*")]
    assert len(paths) == 3 + (logged == "true")
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700 if path.is_dir() else 0o600 for path in paths]
