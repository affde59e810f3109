"""Running programs that leave event logs, and the monitor that serves them."""

import json
import os
import subprocess
import sys
import textwrap
import urllib.error
import urllib.request
from contextlib import contextmanager

from support import ROOT, thresher

SAMPLE = ROOT / "tests" / "monitor" / "samples" / "app-20261225-120000-5a3b1e.jsonl"
MARKUP = '<img src=x onerror="document.title=1">'
TOKEN = "chosen-for-tests"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Workbench:
    """A folder to work in, with a history of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.history = folder / "state" / "thresher" / "history"
        self.env = {**os.environ, "XDG_STATE_HOME": str(folder / "state"), "THRESHER_UI_TOKEN": TOKEN}

    def write(self, program, name="job.py"):
        """Line 1 is the import, so the program's own lines count from 2."""
        source = "import os, time; from pyspark import SparkContext, TaskContext\n" + textwrap.dedent(program).lstrip()
        (self.folder / name).write_text(source)
        return name

    def thresher(self, *arguments, status=0):
        done = thresher(*arguments, cwd=self.folder, env=self.env)
        assert done.returncode == status, done.stderr
        return done

    def submit(self, program, *options, status=0):
        return self.thresher("submit", "--master", "local[2]", *options, self.write(program), status=status)

    @contextmanager
    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": self.env, **options}
        command = [sys.executable, "-m", "thresher", *map(str, arguments)]
        with subprocess.Popen(command, cwd=self.folder, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def serve(self, *options):
        """Gives the address in the link that `thresher ui` prints."""
        with self.start("ui", "--port", 0, *options) as server:
            link = server.stdout.readline().strip()
            assert link, server.stderr.read()
            yield address_of(link)

    def add_log(self, content, name=SAMPLE.name):
        self.history.mkdir(parents=True, exist_ok=True)
        (self.history / name).write_bytes(content)
        return self.history / name

    def logs(self):
        return sorted(self.history.glob("app-*.jsonl"))


def address_of(link):
    return link.strip().partition("/?")[0]


def fetch(url, **headers):
    """The response, whatever its status."""
    headers = {"Authorization": f"Bearer {TOKEN}", **headers}
    try:
        return _DIRECT.open(urllib.request.Request(url, headers=headers), timeout=60)
    except urllib.error.HTTPError as refusal:
        return refusal


def get(url, **headers):
    with fetch(url, **headers) as response:
        assert response.status == 200, response.read()
        return json.load(response)
