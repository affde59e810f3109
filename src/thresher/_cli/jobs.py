"""The commands of the ready-made jobs. Each option is named after a parameter of the job's function."""

import argparse
import sys
from collections.abc import Callable

from thresher._options import Parser, add_engine_options, apply_engine_options, parse_conf
from thresher._properties import Properties
from thresher._properties.outcomes import refuse_unsupported
from thresher._settings import HADOOP_PREFIX
from thresher.errors import UsageError


def main(name: str, arguments: list[str]) -> int:
    parser = _PARSERS[name]()
    if name == "join":
        parser.add_argument("left", metavar="LEFT", help="a table: a file, folder or glob, or - for standard input")
        parser.add_argument("right", metavar="RIGHT", help="the other table")
    else:
        parser.add_argument("input", nargs="+", metavar="INPUT", help="a file, folder or glob, or - for standard input")
    parser.add_argument("output", metavar="OUTPUT", help="a new folder, or - for standard output")
    parser.add_argument("--overwrite", action="store_true", help="replace OUTPUT, once the job has succeeded")
    parameters = {action.dest for action in parser._actions}
    parser.add_argument("-q", "--quiet", action="store_true", help="do not print the counters")
    add_engine_options(parser)
    options = parser.parse_intermixed_args(arguments)
    _take_hadoop_properties(options)
    apply_engine_options(options)

    from thresher import jobs

    given = {key: value for key, value in vars(options).items() if key in parameters and value is not None}
    counters = getattr(jobs, name)(**given)
    if not options.quiet:
        for counter, amount in sorted(counters.items()):
            print(f"{counter.replace('_', ' '):<24}{amount:>16,}", file=sys.stderr)
    return 0


def _take_hadoop_properties(options: argparse.Namespace) -> None:
    """As Hadoop's own examples do, these jobs take them without `spark.hadoop.` in front."""
    given = dict(map(parse_conf, options.conf))
    properties = Properties({name: value for name, value in given.items() if name.startswith(("mapred", "textinput"))})
    refuse_unsupported(properties, "jobs", "Job")
    for option in "maps", "reduces":
        if count := properties.number(f"mapreduce.job.{option}", 0):
            if option in options:
                setattr(options, option, getattr(options, option) or count)
            elif option == "reduces":
                raise UsageError("the setting mapreduce.job.reduces is not supported: this job chooses its own parts")
    options.conf = [*(f"{HADOOP_PREFIX}{name}={value}" for name, value in properties.items()), *options.conf]


def _column(text: str) -> int | str:
    return int(text) if text.strip().isdecimal() else text.strip()


def _columns(text: str) -> list[int | str]:
    import csv

    return [_column(name) for name in next(csv.reader([text], skipinitialspace=True), [])]


def _add_delimiter(parser: argparse.ArgumentParser, *flags: str) -> None:
    spelled = {"\\t": "\t", "tab": "\t", "space": " "}
    parser.add_argument(
        *flags,
        "--delimiter",
        type=lambda text: spelled.get(text.lower(), text),
        metavar="CHAR",
        help="what separates fields: a character, tab or space (default: found from the first lines)",
    )


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--header", action="store_true", help="the first row names the columns; implied by using a name"
    )
    parser.add_argument(
        "--quotes",
        action=argparse.BooleanOptionalAction,
        help="whether quotes in a table enclose fields, or are part of their text (default: they do, unless in doubt)",
    )
    parser.add_argument(
        "--no-escape-formulas",
        dest="escape_formulas",
        action="store_false",
        help="do not put ' in front of a table's cells that a spreadsheet would run",
    )


def _wordcount() -> Parser:
    parser = Parser(
        "wordcount",
        "Counts each word, and writes the same part files as Hadoop's classic word count.",
        "thresher wordcount --top 10 books/ -",
    )
    parser.add_argument("-m", "--maps", type=int, metavar="N", help="about how many map tasks (default: one per core)")
    parser.add_argument("-r", "--reduces", type=int, metavar="N", help="how many reducers, and so parts (default: 1)")
    parser.add_argument("--top", type=int, metavar="N", help="only the N commonest words, commonest first")
    parser.add_argument("--min-length", type=int, metavar="N", help="leave out words of fewer than N characters")
    return parser


def _letters() -> Parser:
    return Parser(
        "letters", "Totals the letters, in any script.", "echo 'The status is not quo' | thresher letters - -"
    )


def _grep() -> Parser:
    parser = Parser(
        "grep", "Finds or counts the lines that match a pattern.", "thresher grep --count ' 50[0-9] ' logs/ -"
    )
    parser.add_argument("pattern", metavar="PATTERN", help="a regular expression, as Python's re module reads it")
    counts = parser.add_mutually_exclusive_group().add_argument
    counts("-c", "--count", action="store_const", const="lines", help="write only how many lines match")
    counts("--count-files", dest="count", action="store_const", const="files", help="write only how many files do")
    parser.add_argument("-i", "--ignore-case", action="store_true", help="take upper and lower case as the same")
    parser.add_argument("-v", "--invert", action="store_true", help="keep the lines that do not match")
    parser.add_argument("-H", "--with-filename", action="store_true", help="start each line with its file's name")
    return parser


def _project() -> Parser:
    parser = Parser(
        "project",
        "Keeps some columns of a CSV or TSV table.",
        "thresher project --columns country,city --distinct people.csv places/",
    )
    parser.add_argument(
        "-c", "--columns", required=True, type=_columns, metavar="LIST", help="names or numbers from 1, with commas"
    )
    parser.add_argument("--distinct", action="store_true", help="write a row that repeats only once")
    _add_table_options(parser)
    _add_delimiter(parser, "-d")
    return parser


def _index() -> Parser:
    parser = Parser(
        "index", "Lists the documents that hold each term.", "thresher index --documents files books/ terms/"
    )
    parser.add_argument(
        "--documents",
        choices=["files", "lines"],
        help="whether a document is a file or an id<TAB>text line (default: found from the first lines)",
    )
    parser.add_argument(
        "--lemmatize", action="store_true", help="file 'teeth' under 'tooth'; needs the lemmatize extra"
    )
    parser.add_argument("--language", metavar="CODE", help="for --lemmatize (default: en)")
    return parser


def _cooccur() -> Parser:
    parser = Parser(
        "cooccur",
        "Counts how often two items share a basket, which is a line of items.",
        "thresher cooccur --method stripes baskets.csv together/",
    )
    parser.add_argument("--method", choices=["pairs", "stripes"], help="what is shuffled (default: pairs)")
    parser.add_argument("--include-zeros", action="store_true", help="list the pairs that never share one too")
    _add_delimiter(parser, "-d")
    return parser


def _sort() -> Parser:
    parser = Parser(
        "sort",
        "Sorts lines or a table's rows. The parts, read in name order, hold one sorted sequence.",
        "thresher sort --field 2 --numeric --reverse counts/ -",
    )
    parser.add_argument("-k", "--field", type=_column, help="a number from 1 or a name (default: the whole line)")
    parser.add_argument("-n", "--numeric", action="store_true", help="compare numbers rather than text")
    parser.add_argument("-r", "--reverse", action="store_true", help="greatest first")
    _add_table_options(parser)
    _add_delimiter(parser, "-d", "-t")
    return parser


def _join() -> Parser:
    parser = Parser(
        "join",
        "Joins two CSV or TSV tables on a key.",
        "thresher join --on id --right-on user --how left users.csv orders.csv joined/",
    )
    parser.add_argument("--on", type=_column, metavar="COLUMN", help="the key: a name or a number from 1 (default: 1)")
    parser.add_argument("--right-on", type=_column, metavar="COLUMN", help="the key in RIGHT, if it is another")
    parser.add_argument(
        "--how",
        type=lambda how: "full" if how == "outer" else how,
        choices=["inner", "left", "right", "full"],
        help="which side's rows are kept without a partner; outer means full (default: inner)",
    )
    _add_table_options(parser)
    _add_delimiter(parser, "-d")
    return parser


_PARSERS: dict[str, Callable[[], Parser]] = {
    "wordcount": _wordcount,
    "letters": _letters,
    "grep": _grep,
    "project": _project,
    "index": _index,
    "cooccur": _cooccur,
    "sort": _sort,
    "join": _join,
}
