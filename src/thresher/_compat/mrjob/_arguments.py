"""A job's command line: mrjob's own options, and the share of the arguments that its tasks are given."""

import argparse
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from thresher.errors import UsageError

_REMOTE_RUNNERS = ("hadoop", "emr", "dataproc", "spark")
# They say how to start or sort for a task process, and here there is none.
IGNORED = ("python_bin", "task_python_bin", "sh_bin", "sort_bin", "hadoop_version", "libjars", "label", "owner")


class RaisingParser(argparse.ArgumentParser):
    """For arguments that come from code, where exiting would be rude."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


class _Entry(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, options: Any, text: Any, flag: str | None = None) -> None:
        key, equals, value = text.partition("=")
        if not equals:
            parser.error(f"{flag} takes KEY=VALUE, not {text!r}")
        setattr(options, self.dest, {**(getattr(options, self.dest) or {}), key: value})


def _comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _runner(name: str) -> str:
    # argparse would catch a UsageError, which is a ValueError, and drop its message.
    if name in _REMOTE_RUNNERS:
        raise argparse.ArgumentTypeError(
            f"the {name} runner is not supported; to use a cluster, run `thresher submit --master ray SCRIPT ...`"
        )
    return name


def _cores(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number, 1 or more, not {text!r}")
    return int(text)


def add_standard_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("args", nargs="*", metavar="INPUT", help="files, folders or globs; none or - is standard input")
    add = parser.add_argument_group("runner options").add_argument
    add("-r", "--runner", type=_runner, choices=["inline", "local"], help="both run on Thresher")
    add("-o", "--output-dir", metavar="FOLDER", help="a new or empty folder (default: standard output)")
    add("--cat-output", action="store_true", default=None, help="print the output even with -o")
    add("--no-cat-output", "--no-output", dest="cat_output", action="store_false", default=None, help="do not print it")
    add("--step-output-dir", metavar="FOLDER", help="keep what every step but the last writes")
    add("-D", "--jobconf", action=_Entry, metavar="KEY=VALUE", help="a job property, or a Thresher setting")
    add("--cmdenv", action=_Entry, metavar="KEY=VALUE", help="an environment variable for tasks")
    listed: dict[str, Any] = {"action": "extend", "type": _comma_list, "metavar": "LIST"}
    add("--files", dest="upload_files", help="files for each task's working folder; PATH#NAME renames", **listed)
    add("--dirs", dest="upload_dirs", help="likewise, folders", **listed)
    add("--archives", dest="upload_archives", help="likewise, archives to unpack", **listed)
    add("--py-files", help=".py, .zip or .egg files that tasks can import", **listed)
    add("--setup", action="append", default=[], metavar="COMMAND", help="a shell command to run before each task")
    add("--num-cores", type=_cores, metavar="N", help="how many tasks run at once")
    add("--local-tmp-dir", metavar="FOLDER", help="scratch space")
    add("--cleanup", type=_comma_list, metavar="MODES", help="NONE keeps the temporary output")
    add("--cleanup-on-failure", type=_comma_list, help=argparse.SUPPRESS)
    add("-c", "--conf-path", dest="conf_paths", action="append", metavar="FILE", help="an mrjob.conf to read")
    add("--no-conf", dest="conf_paths", action="store_const", const=[], help="read no mrjob.conf")
    add("-q", "--quiet", action="store_true", default=None, help="print only errors to standard error")
    add("-v", "--verbose", action="store_true", default=None, help="print debugging messages too")
    for name in IGNORED:
        add(f"--{name.replace('_', '-')}", help=argparse.SUPPRESS)
    for name in "bootstrap-mrjob", "check-input-paths", "read-logs":
        add(f"--{name}", action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS)

    add = parser.add_argument_group("running one task, from standard input to standard output").add_argument
    for phase in "mapper", "combiner", "reducer", "spark":
        add(f"--{phase}", dest=f"run_{phase}", action="store_true")
    add("--step-num", type=int, default=0, metavar="N", help="counted from 0")


def task_arguments(
    parser: argparse.ArgumentParser,
    arguments: Sequence[str],
    passed: Collection[str],
    files: Collection[str],
    ship: Callable[[str], str],
) -> list[str]:
    """The arguments, as typed, of the options whose `dest` is in `passed` or `files`.

    Each value of the latter is replaced by what `ship` returns for it.
    """
    kept: list[str] = []

    class Keep(argparse.Action):
        def __call__(self, parser: Any, options: Any, given: Any, flag: str | None = None) -> None:
            values = [given] if isinstance(given, str) else list(given or ())
            if self.dest in files:
                values = [ship(value) for value in values]
            elif self.dest not in passed:
                return
            if flag and len(values) == 1 and values[0].startswith("-"):
                kept.append(f"{flag}={values[0]}")
            else:
                kept.extend([flag, *values] if flag else values)

    twin = RaisingParser(usage="", add_help=False, fromfile_prefix_chars=parser.fromfile_prefix_chars)
    for action in parser._actions:
        twin.add_argument(*action.option_strings, dest=action.dest, nargs=action.nargs, action=Keep)
    twin.parse_known_intermixed_args(arguments)
    return kept


def beside(script: str | None, entries: str | Sequence[str], attribute: str) -> list[str]:
    """The paths of a class attribute such as FILES, which are relative to the job's script."""
    if isinstance(entries, str):
        raise UsageError(f"{attribute} must be a list of paths, not a string")
    folder = os.path.dirname(script or "")
    return [entry if "://" in entry or entry[:1] in "~$" else os.path.join(folder, entry) for entry in entries]
