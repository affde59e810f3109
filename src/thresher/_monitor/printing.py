"""Jobs as plain text, from the same views as the web pages."""

import textwrap
import time
from collections.abc import Iterator, Sequence

from thresher._monitor.model import records_read
from thresher._monitor.units import at, counted, duration, printable, size
from thresher._monitor.views import Json

_MOST_SHOWN = 10
_WIDTH = 100


def job_list(jobs: Sequence[Json]) -> str:
    rows = [
        (
            _short_id(job),
            _clock(job["started"]),
            job["state"],
            duration(job["duration"]),
            f"{job['tasks_done']:,}/{job['tasks']:,}",
            at(": ".join(dict.fromkeys((job["app_name"], job["name"]))), job["site"]),
        )
        for job in jobs
    ]
    return "\n".join(_table(("JOB", "STARTED", "STATE", ">TIME", ">TASKS", "NAME"), rows))


def job_report(job: Json, logs: Sequence[Json]) -> str:
    """`logs` are the attempts whose output is to be shown."""
    sections = {
        "Error": _indented(job["error"] or ""),
        "Why it is slow": [line for finding in job["findings"] for line in _finding(finding)],
        "Stages": _stages(job["stages"]),
        "Functions": list(_functions(job["stages"])),
        "Counters": _counters(job),
        "Incidents": [f"{_clock(each['time'])}  {_line(each['text'])}" for each in job["incidents"][:_MOST_SHOWN]],
        "Failed attempts": _attempts([each for each in job["failures"] if each["error"] != job["error"]], "error"),
        "Skipped records": [_skipped(record) for record in job["skipped_records"][:_MOST_SHOWN]],
        "Task logs": _attempts(logs, "log"),
    }
    lines = [
        _line(at(job["name"], job["site"])),
        _line(f"job {job['id']} of {job['app_name']}, on {job['master']}, started {_clock(job['started'])}"),
        f"{job['state']}, {duration(job['duration'])}, {job['tasks_done']:,} of {counted(job['tasks'], 'task')} done",
    ]
    if job["state"] == "dead":
        lines.append("Its driver crashed or was killed, and its log stops here.")
    if job["damaged_lines"]:
        lines.append(f"{counted(job['damaged_lines'], 'line')} of its log could not be read.")
    for title, body in sections.items():
        if body:
            lines += ["", title, *(f"  {line}".rstrip() for line in body)]
    return printable("\n".join(lines))


def _short_id(job: Json) -> str:
    return "-".join(job["id"].split("-")[-2:])


def _clock(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _line(text: str) -> str:
    return printable(text).replace("\n", r"\n").replace("\t", r"\t")


def _indented(text: str, indent: str = "") -> list[str]:
    return [indent + line for line in text.rstrip("\n").split("\n")] if text else []


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A heading that starts with `>` aligns its column to the right."""
    cells = [[title.lstrip(">") for title in header], *([_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{'>' if title[0] == '>' else '<'}{width}" for title, width in zip(header, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in cells]


def _finding(finding: Json) -> list[str]:
    text = _line(f"{finding['text']} {finding['advice']}")
    return textwrap.wrap(
        text, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def _stages(stages: Sequence[Json]) -> list[str]:
    def row(stage: Json) -> Sequence[str]:
        counters = stage["counters"]
        records = records_read(counters)
        names = "input_bytes", "shuffle_read_bytes", "shuffle_write_bytes", "spilled_bytes"
        return (
            str(stage["id"]),
            at(stage["name"], stage["site"]),
            ", ".join(f"{parent['stage']} {parent['dependency']}" for parent in stage["parents"]) or "-",
            stage["state"],
            f"{stage['tasks_done']:,}/{stage['tasks']:,}",
            "-" if stage["duration"] is None else duration(stage["duration"]),
            f"{records:,}" if records else "-",
            *(size(counters[name]) if counters.get(name) else "-" for name in names),
        )

    header = (
        ">ID",
        "NAME",
        "AFTER",
        "STATE",
        ">TASKS",
        ">TIME",
        ">RECORDS",
        ">INPUT",
        ">FETCHED",
        ">SHUFFLED",
        ">SPILLED",
    )
    return _table(header, [row(stage) for stage in stages])


def _functions(stages: Sequence[Json]) -> Iterator[str]:
    lines = (
        at(function["function"], function["site"] or operation["site"])
        + (": lifted" if function["lifted"] else ": not lifted")
        + (function["reason"] and f", {function['reason']}")
        for stage in stages
        for operation in stage["operations"]
        for function in operation["functions"]
    )
    return map(_line, dict.fromkeys(lines))


def _counters(job: Json) -> list[str]:
    rows = [(name, f"{value:,}") for name, value in sorted(job["counters"].items())]
    rows += [(f"{each['group']}: {each['name']}", f"{each['value']:,}") for each in job["user_counters"]]
    return _table(("NAME", ">VALUE"), rows)[1:]


def _attempts(attempts: Sequence[Json], field: str) -> list[str]:
    lines = []
    for each in attempts[:_MOST_SHOWN]:
        task = f"stage {each['stage']}, task {each['partition']}, attempt {each['number']}"
        lines += [f"{task}, on worker {each['worker']}: {each['outcome']}", *_indented(each[field] or "", "  ")]
    if attempts[_MOST_SHOWN:]:
        lines.append("and more; `thresher ui` shows them all")
    return lines


def _skipped(record: Json) -> str:
    where = f" in {record['file']}" if record["file"] else ""
    where += "" if record["position"] is None else f" at byte {record['position']:,}"
    return _line(f"{record['record']}{where}: {record['error']}")
