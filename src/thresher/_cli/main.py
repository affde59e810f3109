"""Choosing a command."""

import importlib
import sys
import time

import thresher
from thresher._backends.local.launch import prestart
from thresher._exits import exit_status
from thresher.errors import UsageError

# Each command's module has `main(name, arguments) -> int`, and is imported only when it runs.
_COMMANDS = {
    "submit": ("submit", "run a PySpark, mrjob or Thresher script"),
    "shell": ("shell", "start an interactive Python with sc and spark ready"),
    "streaming": ("streaming", "run any executables as mapper, combiner and reducer, as Hadoop Streaming does"),
    "wordcount": ("jobs", "count each word"),
    "letters": ("jobs", "count the letters"),
    "grep": ("jobs", "find or count the lines that match a pattern"),
    "project": ("jobs", "keep some columns of a table"),
    "index": ("jobs", "list the documents that hold each term"),
    "cooccur": ("jobs", "count how often two items share a basket"),
    "sort": ("jobs", "sort lines, whole or by a field"),
    "join": ("jobs", "join two tables on a key"),
    "ui": ("monitor", "serve the web monitor, for running and past jobs"),
    "history": ("monitor", "print past jobs"),
}


def _usage() -> str:
    commands = "".join(f"  {name:<11}{summary}\n" for name, (_, summary) in _COMMANDS.items())
    return (
        f"usage: thresher COMMAND [ARGUMENTS]\n\ncommands:\n{commands}\n"
        "`thresher COMMAND --help` describes one, and `thresher --version` prints the version.\n\n"
        "example:\n  thresher wordcount books/ counts/"
    )


def _run(arguments: list[str]) -> int:
    if not arguments:
        print(_usage(), file=sys.stderr)
        return 2
    name, *rest = arguments
    if name in ("-h", "--help", "--version"):
        print(f"thresher {thresher.__version__}" if name == "--version" else _usage())
        return 0
    if name not in _COMMANDS:
        raise UsageError(f"unknown command {name!r}; the commands are {', '.join(_COMMANDS)}")
    if _COMMANDS[name][0] in ("jobs", "streaming"):
        prestart()
    began = time.time()
    try:
        status: int = importlib.import_module(f"thresher._cli.{_COMMANDS[name][0]}").main(name, rest)
    finally:
        if _COMMANDS[name][0] != "monitor":
            from thresher._monitor.outcome import program

            program.watch_command(name, began)
    return status


def main() -> None:
    sys.exit(exit_status("thresher", lambda: _run(sys.argv[1:])))
