"""`thresher ui` and `thresher history`: looking at running and past jobs."""

import argparse
import json
import sys
from contextlib import suppress

from thresher._monitor import printing, views
from thresher._monitor.history import History, NotFound
from thresher._monitor.listening import LOOPBACK, TOKEN_VARIABLE, choose_token, link_to, listen
from thresher._options import Parser, parse_conf
from thresher._settings import Settings, parse_count


def main(name: str, arguments: list[str]) -> int:
    return _ui(arguments) if name == "ui" else _history(arguments)


def _ui(arguments: list[str]) -> int:
    about = (
        f"Serve the web monitor, for running and past jobs.\nIts link holds a token: ${TOKEN_VARIABLE}, or a new one."
    )
    parser = Parser("ui", about, "thresher ui --port 8080")
    parser.add_argument("--port", type=count, metavar="N", help="default: 4040, or the next that is free; 0 is any")
    parser.add_argument("--host", default=LOOPBACK, metavar="ADDRESS", help=f"default: {LOOPBACK}")
    options, settings = _parse(parser, arguments)
    port = settings.ui_port if options.port is None else options.port
    with listen(options.host, port, exact=options.port is not None) as listener:
        from thresher._monitor.server import serve

        token = choose_token()
        print(f"thresher: serving the jobs in {settings.history_folder}; Ctrl-C stops", file=sys.stderr)
        print(link_to(listener, token), flush=True)
        with suppress(KeyboardInterrupt):
            serve(listener, settings.history_folder, token)
    return 0


def _history(arguments: list[str]) -> int:
    parser = Parser(
        "history", "List running and past jobs, or describe one and say why it is slow.", "thresher history last"
    )
    parser.add_argument("job", nargs="?", metavar="JOB", help="an id from the list, `last`, or a run's applicationId")
    parser.add_argument(
        "-n", "--limit", type=count, default=20, metavar="N", help="list N jobs (default: 20; 0 is all)"
    )
    parser.add_argument("--json", action="store_true", help="print what the monitor serves under /api/jobs")
    options, settings = _parse(parser, arguments)
    history = History(settings.history_folder)
    run = options.job if options.job in history.runs() else None
    if options.job in (None, "last", run):
        jobs = history.jobs(run)
        for problem in history.problems:
            print(f"thresher: {problem}", file=sys.stderr)
        if options.job != "last":
            _list(jobs, options.limit or len(jobs), options.json, history.folder)
            return 0
        if not jobs:
            raise NotFound(f"there are no jobs in {history.folder}")
        options.job = jobs[0]["id"]
    app, job = history.job(options.job)
    detail = views.detail(app, job)
    logs = views.attempts(app, job, stage=None, only="logs", order="started", offset=0, limit=100)["attempts"]
    print(json.dumps(detail, indent=2) if options.json else printing.job_report(detail, logs))
    return 0


def _list(jobs: list[views.Json], limit: int, as_json: bool, folder: str) -> None:
    if as_json:
        print(json.dumps(jobs[:limit], indent=2))
    elif jobs:
        print(printing.job_list(jobs[:limit]), flush=True)
    else:
        print(f"thresher: there are no jobs in {folder}", file=sys.stderr)
    if len(jobs) > limit:
        print(f"thresher: these are the latest {limit:,} of {len(jobs):,}; `-n 0` lists all", file=sys.stderr)


def count(text: str) -> int:
    """argparse puts this function's name in its complaint."""
    return parse_count(text)


def _parse(parser: Parser, arguments: list[str]) -> tuple[argparse.Namespace, Settings]:
    parser.add_argument(
        "--conf",
        "-D",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting, such as thresher.history.dir=FOLDER",
    )
    options = parser.parse_args(arguments)
    return options, Settings(dict(map(parse_conf, options.conf)))
