"""`thresher streaming`: Hadoop Streaming's command line."""

import argparse
import re
import sys
from typing import Any

from thresher import _exits, _settings
from thresher._formats.hadoop import INPUT_FORMATS
from thresher._mapreduce.counters import describe
from thresher._mapreduce.streaming.classes import require
from thresher._mapreduce.streaming.plan import StreamingJob, run
from thresher._options import Parser, add_engine_options, apply_engine_options
from thresher._properties import Properties
from thresher._properties.files import read_files, site_job_properties
from thresher._storage import redact
from thresher.errors import InputError, OutputExistsError, ThresherError, UsageError

_GENERIC = {
    "-D": ("KEY=VALUE", "a property, under its old or new name, or any Thresher setting"),
    "-files": ("A,B#NAME", "files to put in each task's working folder"),
    "-archives": ("A,B#NAME", "zip, jar or tar archives to unpack there"),
    "-conf": ("FILE", "properties in Hadoop's XML form"),
    "-fs": ("URL", "where paths with no scheme lead"),
}
_REPEATED = {
    "-cmdenv": ("NAME=VALUE", "an environment variable for the commands"),
    "-jobconf": ("KEY=VALUE", "the old form of -D"),
    "-cacheFile": ("FILE#NAME", "the old form of -files"),
    "-cacheArchive": ("FILE#NAME", "the old form of -archives"),
}
# Options that are short for properties.
_PROPERTIES = {
    "-numReduceTasks": (["mapreduce.job.reduces"], "N", "how many reducers; 0 for a map-only job (default: 1)"),
    "-partitioner": (["mapred.partitioner.class"], "CLASS", "KeyFieldBasedPartitioner"),
    "-inputformat": (
        ["mapred.input.format.class"],
        "CLASS",
        "one of Hadoop's for text or SequenceFiles",
    ),
    "-outputformat": (["mapred.output.format.class"], "CLASS", "Hadoop's Text-, SequenceFile- or NullOutputFormat"),
    "-io": (
        [f"stream.{side}.{end}" for side in ("map", "reduce") for end in ("input", "output")],
        "FORM",
        "text or keyonlytext",
    ),
}
_IGNORED = ("-libjars", "-jt", "-mapdebug", "-reducedebug", "-additionalconfspec")
_UNHEEDED_PROPERTIES = (
    "mapreduce.map.failures.maxpercent",
    "mapreduce.reduce.failures.maxpercent",
    "mapreduce.map.skip.maxrecords",
    "mapreduce.reduce.skip.maxgroups",
)


def main(name: str, arguments: list[str]) -> int:
    """Exits as Hadoop does: 1 for a mistake or a failed job, and 5 for a bad input or an output that exists."""
    try:
        counters = run(_parse(name, arguments), _warn)
    except ThresherError as error:
        _exits.ending = error
        print(f"thresher: {error}", file=sys.stderr)
        return 5 if isinstance(error, InputError | OutputExistsError) else 1
    print(describe(counters), file=sys.stderr)
    return 0


def _warn(text: str) -> None:
    print(f"thresher: warning: {text}", file=sys.stderr)


def _parser(name: str) -> Parser:
    parser = Parser(
        name,
        "Runs executables as mapper, combiner and reducer, taking the options of Hadoop Streaming.",
        "thresher streaming -input books/ -output counts/ -mapper cat -reducer 'uniq -c'",
        usage="%(prog)s [GENERIC OPTIONS] -input PATH -output PATH [OPTIONS]",
    )
    generic = parser.add_argument_group("generic options, which come first")
    streaming = parser.add_argument_group("streaming options")

    def add(flag: str, **options: Any) -> None:
        streaming.add_argument(flag, f"-{flag}", **options)  # Hadoop takes one dash or two

    add("-input", action="extend", nargs="+", required=True, metavar="PATH", help="files, folders or globs")
    add("-output", required=True, metavar="PATH", help="a folder that does not exist yet")
    add("-mapper", metavar="COMMAND", help="run with no shell (default: the identity)")
    add("-combiner", metavar="COMMAND", help="run on sorted map output (default: none)")
    add("-reducer", metavar="COMMAND", help="or aggregate, or NONE (default: the identity)")
    for flag, (_, metavar, meaning) in _PROPERTIES.items():
        add(flag, dest=flag, metavar=metavar, help=meaning)
    add("-lazyOutput", action="store_true", help="leave out empty parts")
    add("-file", action="extend", nargs="+", default=[], metavar="FILE", help="the old form of -files")
    for add_repeated, flags in (generic.add_argument, _GENERIC), (add, _REPEATED):
        for flag, (metavar, meaning) in flags.items():
            add_repeated(flag, dest=flag, action="append", default=[], metavar=metavar, help=meaning)
    for flag in (*_IGNORED, "-inputreader", "-dfs"):
        add(flag, dest=flag, help=argparse.SUPPRESS)
    for flag in "-verbose", "-background":
        add(flag, action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("-help", "-info", action="help", help=argparse.SUPPRESS)
    add_engine_options(parser, conf_flags=("--conf",))
    return parser


def _parse(name: str, arguments: list[str]) -> StreamingJob:
    options = _parser(name).parse_args(arguments)
    given = vars(options)
    _check_order(arguments)
    apply_engine_options(options)
    if given["-inputreader"]:
        raise UsageError(f"-inputreader {given['-inputreader']} is not supported")
    for flag in _IGNORED:
        if given[flag] not in (None, "local"):
            _warn(f"{flag} has no effect")

    properties = site_job_properties()
    properties |= Properties(_settings.command_line_defaults)
    properties |= read_files(given["-conf"])
    if store := given["-dfs"] or (given["-fs"] and given["-fs"][-1]):
        properties["fs.defaultFS"] = store
    for flag in "-D", "-jobconf":
        for entry in given[flag]:
            properties |= Properties(dict([_assignment(flag, entry)]))
    # Hadoop hands properties to tasks as XML, where an empty value is no value.
    properties = Properties({name: value for name, value in properties.items() if value})
    if (chosen := properties.pop("mapred.input.format.class", None)) and given["-inputformat"] is None:
        require(chosen, INPUT_FORMATS, "an input format")
        _warn("as in Hadoop Streaming, mapred.input.format.class has no effect; use -inputformat")
    for flag, (names, _, _) in _PROPERTIES.items():
        if given[flag] is not None:
            properties |= dict.fromkeys(names, given[flag])
    if options.reducer == "NONE":
        properties["mapreduce.job.reduces"] = "0"
    properties["mapreduce.input.fileinputformat.inputdir"] = ",".join(map(redact, options.input))
    properties["mapreduce.output.fileoutputformat.outputdir"] = redact(options.output)
    properties.expand()
    for unheeded in _UNHEEDED_PROPERTIES:
        if properties.number(unheeded, 0):
            _warn(f"{unheeded} has no effect; --skip-bad-records sets bad records aside")

    return StreamingJob(
        options.input,
        options.output,
        options.mapper,
        options.combiner,
        options.reducer,
        properties,
        dict(_assignment("-cmdenv", entry) for entry in given["-cmdenv"]),
        files=[*_items(given["-files"] + given["-cacheFile"]), *options.file],
        archives=_items(given["-archives"] + given["-cacheArchive"]),
        lazy_output=options.lazyOutput,
    )


def _check_order(arguments: list[str]) -> None:
    """Hadoop refuses a generic option after a streaming one, and a command line should work on both."""
    first = None
    for word in arguments:
        if word in _GENERIC or re.match(r"-D\S+=", word):
            if first:
                raise UsageError(f"{word} is a generic option, so it must come before {first}")
        elif re.fullmatch(r"-[a-zA-Z]+", word) and word not in ("-libjars", "-jt"):
            first = first or word


def _assignment(flag: str, entry: str) -> tuple[str, str]:
    name, equals, value = entry.partition("=")
    if not name or not equals:
        raise UsageError(f"{flag} takes NAME=VALUE, not {entry!r}")
    return name, value


def _items(comma_lists: list[str]) -> list[str]:
    return [item.strip() for entries in comma_lists for item in entries.split(",") if item.strip()]
