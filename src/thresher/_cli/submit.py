"""`thresher submit`: runs a script with `pyspark` and `mrjob` meaning Thresher."""

# Little is imported up here, as the process may be about to start again under a fixed hash seed.
from __future__ import annotations

import gc
import os
import sys
from types import ModuleType, TracebackType

from thresher import _exits
from thresher._backends.local.launch import prestart
from thresher.errors import InputError, ThresherError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

# spark-submit's flags that stand for a setting, which the script may override.
_SETTING_FLAGS = {
    "--name": ("spark.app.name", "NAME", "the application's name (default: the script's)"),
    "--py-files": ("spark.submit.pyFiles", "LIST", ".py, .zip or .egg files that the script and its tasks can import"),
    "--files": ("spark.files", "LIST", "files for SparkFiles.get; PATH#NAME renames one"),
    "--archives": ("spark.archives", "LIST", "archives to unpack for SparkFiles.get; PATH#NAME names the folder"),
    "--total-executor-cores": ("spark.cores.max", "N", "the most cores to take on a Ray cluster"),
}
# Those that size or configure a JVM or a cluster manager.
_IGNORED_FLAGS = (
    *("--driver-memory", "--driver-cores", "--executor-memory", "--executor-cores", "--num-executors"),
    *("--deploy-mode", "--queue", "--proxy-user", "--principal", "--keytab", "--class"),
    *("--jars", "--packages", "--exclude-packages", "--repositories"),
    *("--driver-java-options", "--driver-class-path", "--driver-library-path"),
)
_IGNORED_SWITCHES = ("--supervise", "--verbose", "-v", "--load-spark-defaults")


def main(name: str, arguments: list[str]) -> int:
    if os.environ.get("PYTHONHASHSEED") != "0":
        # Sets and hashes of strings then behave alike in the script and in its tasks, run after run.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, "PYTHONHASHSEED": "0"})

    prestart()
    options = _parse(name, arguments)
    script, *script_arguments = options.command
    try:
        with open(script, "rb") as file:
            source = file.read()
    except OSError as error:
        raise InputError(f"cannot read the script {script}: {error.strerror}") from None
    _configure(options, script)

    from thresher import _compat, _driver

    _compat.install()
    _driver.worker_setups.append(_compat.install)
    sys.argv = [script, *script_arguments]
    sys.path[: 0 if sys.flags.safe_path else 1] = [os.path.dirname(os.path.realpath(script)), *_import_roots()]
    gc.freeze()  # what is loaded so far stays, so neither a collection nor the exit need look at it
    return _run(os.path.abspath(script), source)


def _parse(name: str, arguments: list[str]) -> Namespace:
    import argparse

    from thresher._options import Parser, add_engine_options

    parser = Parser(
        name,
        "Runs a PySpark RDD script, an mrjob script or a Thresher script. LIST is separated by commas.\n"
        "spark-submit's flags for the JVM and the cluster manager are accepted, and ignored with a notice.",
        "thresher submit --master 'local[4]' top_words.py books/",
        usage="thresher submit [OPTIONS] SCRIPT [ARGUMENTS...]",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    for flag, (setting, metavar, meaning) in _SETTING_FLAGS.items():
        parser.add_argument(flag, dest=setting, metavar=metavar, help=meaning)
    parser.add_argument("--properties-file", metavar="FILE", help="settings, one to a line, as in spark-defaults.conf")
    for flag in _IGNORED_FLAGS:
        parser.add_argument(flag, dest=flag, help=argparse.SUPPRESS)
    for flag in _IGNORED_SWITCHES:
        parser.add_argument(flag, dest=flag, action="store_const", const="", help=argparse.SUPPRESS)
    add_engine_options(parser, conf_flags=("--conf", "-c", "-D"))

    options = parser.parse_args(_attach_java_options(arguments))
    if not options.command:
        parser.error("name a script to run")
    if options.command[0].endswith(".jar"):
        raise UsageError(f"{options.command[0]} needs a JVM; thresher submit runs Python scripts")
    return options


def _attach_java_options(arguments: list[str]) -> list[str]:
    """argparse would take the `-Dx=y` of `--driver-java-options -Dx=y` for a flag."""
    if "--driver-java-options" not in arguments[:-1]:
        return arguments
    at = arguments.index("--driver-java-options")
    if any(argument.endswith(".py") for argument in arguments[:at] if os.path.isfile(argument)):
        return arguments
    return [*arguments[:at], "=".join(arguments[at : at + 2]), *arguments[at + 2 :]]


def _configure(options: Namespace, script: str) -> None:
    from thresher._options import apply_engine_options

    given = vars(options)
    options.conf = [
        f"spark.app.name={os.path.basename(script)}",
        *(_read_properties(options.properties_file) if options.properties_file else ()),
        *options.conf,
        *(f"{setting}={given[setting]}" for setting, _, _ in _SETTING_FLAGS.values() if given[setting] is not None),
    ]
    apply_engine_options(options)
    if ignored := [flag for flag in (*_IGNORED_FLAGS, *_IGNORED_SWITCHES) if given[flag] is not None]:
        reason = "there is no JVM; --master sets the cores, and --memory a task's memory"
        print(f"thresher: ignoring {', '.join(ignored)}: {reason}", file=sys.stderr)


def _read_properties(path: str) -> list[str]:
    """`KEY=VALUE` for each line, in which `=`, `:` or a space may separate the two."""
    import re

    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read the properties file {path}: {error}") from None
    return [re.sub(r"\s*[=:]\s*|\s+|$", "=", line, count=1) for line in lines if line and line[0] not in "#!"]


def _import_roots() -> list[str]:
    """Where to find `--py-files`, which a script imports before it has a context to add them to."""
    from thresher._settings import command_line_defaults

    roots = []
    for path in filter(None, command_line_defaults.get("spark.submit.pyFiles", "").split(",")):
        from thresher._storage import is_local, locate
        from thresher._task.nodes import split_side_name

        if not is_local(path := locate(split_side_name(path)[0])):
            continue  # the context fetches it
        if not os.path.exists(path):
            raise InputError(f"--py-files names {path}, which does not exist")
        roots.append(os.path.dirname(path) if path.endswith(".py") else path)
    return roots


def _run(path: str, source: bytes) -> int:
    """As `python SCRIPT` would. Unlike with `runpy`, the script stays `__main__` for its threads and exit handlers."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = path
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except ThresherError as error:
        if line := _last_line_in(path, error.__traceback__):
            error.args = (f"{os.path.basename(path)}:{line}: {error}",)
        raise
    except BrokenPipeError:
        raise
    except Exception as error:
        assert error.__traceback__
        frames = error.__traceback__.tb_next
        _exits.ending = error
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def _last_line_in(path: str, frames: TracebackType | None) -> int | None:
    line = None
    while frames:
        if frames.tb_frame.f_code.co_filename == path:
            line = frames.tb_lineno
        frames = frames.tb_next
    return line
