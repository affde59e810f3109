"""A `Job` as a command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from thresher._backends.machine import Scratch
from thresher._exits import exit_status
from thresher._mapreduce.counters import describe
from thresher._mapreduce.streams import print_parts, spool
from thresher._options import Parser, add_engine_options, apply_engine_options, parse_conf
from thresher._settings import Settings

if TYPE_CHECKING:
    from thresher._mapreduce.job import Job


def main(job_class: type[Job], arguments: Sequence[str] | None) -> int:
    program = os.path.basename(sys.argv[0])
    return exit_status(program, partial(_run, job_class, program, arguments))


def _run(job_class: type[Job], program: str, arguments: Sequence[str] | None) -> int:
    parser = Parser("", job_class.__doc__ or "", f"python {program} books/ results/")
    parser.prog = program
    parser.add_argument("_inputs", nargs="+", metavar="INPUT", help="a file, folder or glob; - is standard input")
    parser.add_argument("_output", metavar="OUTPUT", help="a new folder; - is standard output")
    parser.add_argument("--maps", dest="_maps", type=int, metavar="N", help="about how many map tasks to run")
    parser.add_argument("--reducers", dest="_reducers", type=int, metavar="N", help="how many reducers, and so parts")
    add_engine_options(parser)
    ours = {action.dest for action in parser._actions}
    job_class.add_arguments(parser)
    options = parser.parse_intermixed_args(arguments)
    apply_engine_options(options)
    job = job_class(**{name: value for name, value in vars(options).items() if name not in ours})

    with ExitStack() as stack:
        inputs, output = options._inputs, options._output
        if "-" in (*inputs, output):
            stack.callback((scratch := Scratch(Settings.for_program())).delete)
            blocks = iter(partial(sys.stdin.buffer.read, 1 << 20), b"")
            inputs = [f"file:{spool(blocks, scratch.path)}" if path == "-" else path for path in inputs]
            output = f"file:{scratch.path}/output" if output == "-" else output
        result = job.run(inputs, output, conf=_conf(options))
        if options._output == "-":
            print_parts(output.removeprefix("file:"))
    print(describe(result.counters), file=sys.stderr)
    return 0


def _conf(options: argparse.Namespace) -> dict[str, object]:
    """What the job's own command line says beats what its class says."""
    counts = {"mapreduce.job.maps": options._maps, "mapreduce.job.reduces": options._reducers}
    return dict(map(parse_conf, options.conf)) | {k: n for k, n in counts.items() if n is not None}
