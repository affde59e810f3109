"""Writes down, as JSON, what whichever engine is behind `import pyspark` does.

usage: observe.py FOLDER FIRST_SEED CHAINS SCRIPTS

SCRIPTS is a JSON object of command lines, each to be run in this process so that they share one JVM.
"""

import contextlib
import inspect
import io
import json
import os
import pickle
import runpy
import sys

import cases
import chains
import pyspark
from py4j.protocol import Py4JJavaError
from pyspark import SparkContext, statcounter, status

CLASSES = [
    *(getattr(pyspark, name) for name in ("SparkContext", "RDD", "SparkConf", "StorageLevel", "Broadcast")),
    *(getattr(pyspark, name) for name in ("Accumulator", "AccumulatorParam", "TaskContext", "SparkFiles")),
    statcounter.StatCounter,
    status.StatusTracker,
]
CAUGHT = [Py4JJavaError, ArithmeticError, LookupError, RuntimeError, TypeError, ValueError, pickle.PicklingError]
CAUGHT_NAMES = ["Py4JJavaError", *(caught.__name__ for caught in CAUGHT[1:])]


def signature(member):
    """A method's arguments, each with its default if that is a plain value. None for an attribute."""
    if not inspect.isroutine(member):
        return None

    def default(argument):
        plain = isinstance(argument.default, str | int | float)
        return "required" if argument.default is argument.empty else repr(argument.default) if plain else "optional"

    return [[a.name, default(a)] for a in inspect.signature(member).parameters.values() if a.kind != a.KEYWORD_ONLY]


def value(case, sc, folder):
    cases.files(folder)
    return repr(case(sc, folder))


def caught_as(case, sc, folder):
    try:
        case(sc, folder)
    except Exception as error:
        return [name for name, caught in zip(CAUGHT_NAMES, CAUGHT, strict=True) if isinstance(error, caught)]
    raise AssertionError(f"the case on line {case.__code__.co_firstlineno} raised nothing")


def printed(command):
    sys.argv = command
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(command[0], run_name="__main__")
    return output.getvalue()


def main(folder, first_seed, count, scripts):
    seen = {"names": {}}
    for cls in CLASSES:
        public = [name for name in dir(cls) if not name.startswith("_")]
        seen["names"] |= {f"{cls.__name__}.{name}": signature(getattr(cls, name)) for name in public}
    with SparkContext("local[2]") as sc:
        sc.setLogLevel("OFF")
        seen["chains"] = {seed: chains.Chain(sc, seed).run() for seed in range(first_seed, first_seed + count)}
        seen["values"] = {name: value(case, sc, f"{folder}/{name}") for name, case in cases.CASES.items()}
        seen["errors"] = {name: caught_as(case, sc, folder) for name, case in cases.ERRORS.items()}
    seen["examples"] = {name: printed(command) for name, command in scripts.items()}
    with open(os.path.join(folder, "seen.json"), "w") as file:
        json.dump(seen, file)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), json.loads(sys.argv[4]))
