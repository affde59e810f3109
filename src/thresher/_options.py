"""The options that every command that runs a job takes."""

import argparse
from typing import NoReturn

from thresher import _settings
from thresher.errors import UsageError

_FLAGS = {
    "--master": (
        "spark.master",
        "URL",
        "local[*] (default), local[N], local[N,ATTEMPTS], inline, ray or ray[HOST:PORT]",
    ),
    "--memory": ("thresher.memory", "SIZE", "one task's budget, such as 256m (default: from the machine)"),
    "--encoding": ("thresher.encoding", "NAME", "of text input (default: utf-8)"),
    "--skip-bad-records": ("thresher.skipBadRecords", "N", "set aside up to N records that fail (default: 0)"),
}


class Parser(argparse.ArgumentParser):
    """Its help ends with an example, and a mistake is one line."""

    def __init__(self, command: str, description: str, example: str, usage: str | None = None) -> None:
        super().__init__(
            prog=f"thresher {command}",
            usage=usage,
            description=description,
            epilog=f"example:\n  {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def add_engine_options(parser: argparse.ArgumentParser, *, conf_flags: tuple[str, ...] = ("--conf", "-D")) -> None:
    group = parser.add_argument_group("engine options")
    for flag, (setting, metavar, meaning) in _FLAGS.items():
        group.add_argument(flag, dest=setting, metavar=metavar, help=meaning)
    group.add_argument(*conf_flags, dest="conf", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    group.add_argument("--ui", dest="thresher.ui", action="store_const", const="true", help="serve the web monitor")


def parse_conf(entry: str) -> tuple[str, str]:
    name, equals, value = entry.partition("=")
    if not equals:
        raise UsageError(f"a setting is written KEY=VALUE, not {entry!r}")
    return name, value


def apply_engine_options(options: argparse.Namespace) -> None:
    """Makes them part of every `Settings.for_program` from now on, and refuses bad ones at once."""
    _settings.command_line_defaults.update(map(parse_conf, options.conf))
    for setting in (*(row[0] for row in _FLAGS.values()), "thresher.ui"):
        if (given := getattr(options, setting)) is not None:
            _settings.command_line_flags[setting] = given
    _settings.Settings.for_program()
