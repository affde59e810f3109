"""`thresher ui` and `thresher history`: looking at running and past jobs."""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import suppress

from thresher._monitor import printing, views
from thresher._monitor.history import History
from thresher._monitor.listening import LOOPBACK, TOKEN_VARIABLE, choose_token, link_to, listen
from thresher._monitor.reader import NotFound
from thresher._monitor.views import Json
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
        "history", "List running and past runs, or describe one and say why it is slow.", "thresher history last"
    )
    parser.add_argument("name", nargs="?", metavar="ID", help="a run's or a job's id from the list, or `last`")
    parser.add_argument("-n", "--limit", type=count, default=20, metavar="N", help="list N (default: 20; 0 is all)")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print jobs, as the monitor serves them under /api/jobs")
    forms.add_argument("--json-runs", action="store_true", help="print runs, as it serves them under /api/runs")
    forms.add_argument("--delete", nargs="+", metavar="RUN", help="delete runs: their logs and their skipped records")
    options, settings = _parse(parser, arguments)
    history, name = History(settings.history_folder), options.name
    if options.delete:
        if name:
            parser.error("name the runs to delete after --delete")
        for each in options.delete:
            print(*(f"deleted {path}" for path in history.delete(_resolved(history, each))), sep="\n")
    elif options.json:
        _print_jobs(history, name, options.limit)
    elif not name:
        _list(history, history.runs(), "runs", options.limit, _as_json if options.json_runs else printing.run_list)
    elif options.json_runs:
        print(_as_json(history.run(_resolved(history, name))))
    elif run := history.find_run(name := _resolved(history, name)):
        jobs = history.jobs(run)
        last, logs = _job_with_logs(history, jobs[0]["id"]) if jobs else (None, [])
        print(printing.run_report(history.run(run), jobs[: options.limit or None], last, logs))
    else:
        print(printing.job_report(*_job_with_logs(history, name)))
    return 0


def _resolved(history: History, name: str) -> str:
    return _latest(history, history.runs(), "runs") if name == "last" else name


def _latest(history: History, listed: list[Json], noun: str) -> str:
    _print_problems(history)
    if not listed:
        raise NotFound(f"there are no {noun} in {history.folder}")
    return str(listed[0]["id"])


def _print_jobs(history: History, name: str | None, limit: int) -> None:
    if name == "last":
        name = _latest(history, history.jobs(), "jobs")
    run = history.find_run(name) if name else None
    if name and not run:
        print(_as_json(views.detail(*history.job(name))))
    else:
        _list(history, history.jobs(run), "jobs", limit, _as_json)


def _job_with_logs(history: History, name: str) -> tuple[Json, list[Json]]:
    app, job = history.job(name)
    logs = views.attempts(app, job, stage=None, only="logs", order="started", offset=0, limit=100)["attempts"]
    return views.detail(app, job), logs


def _list(history: History, listed: list[Json], noun: str, limit: int, show: Callable[[list[Json]], str]) -> None:
    _print_problems(history)
    if listed or show is _as_json:
        print(show(listed[: limit or None]), flush=True)
    else:
        print(f"thresher: there are no {noun} in {history.folder}", file=sys.stderr)
    if len(listed) > limit > 0:
        print(f"thresher: these are the latest {limit:,} of {len(listed):,}; `-n 0` lists all", file=sys.stderr)


def _print_problems(history: History) -> None:
    for problem in history.problems:
        print(f"thresher: {problem}", file=sys.stderr)


def _as_json(content: object) -> str:
    return json.dumps(content, indent=2)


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
