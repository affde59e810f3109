"""Writes down, as JSON, what whichever engine is behind `import pyspark` does.

usage: observe.py FOLDER FIRST_SEED CHAINS
"""

import inspect
import json
import os
import pickle
import sys

import cases
import chains
import pyspark
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext, statcounter, status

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
        plain = isinstance(argument.default, str | int | float | None)
        return "required" if argument.default is argument.empty else repr(argument.default) if plain else "optional"

    return [[a.name, default(a)] for a in inspect.signature(member).parameters.values() if a.kind != a.KEYWORD_ONLY]


def outcome(case, sc, folder):
    cases.files(folder)
    try:
        return {"value": repr(case(sc, folder))}
    except Exception as error:
        names = [name for name, caught in zip(CAUGHT_NAMES, CAUGHT, strict=True) if isinstance(error, caught)]
        return {"caught as": names, "error": f"{type(error).__name__}: {error}"[:2000]}


def main(folder, first_seed, count):
    conf = SparkConf().set("spark.ui.enabled", "false").set("spark.ui.showConsoleProgress", "false")
    conf.set("spark.driver.host", "127.0.0.1").set("spark.driver.bindAddress", "127.0.0.1")
    seen = {"names": {}}
    for cls in CLASSES:
        public = [name for name in dir(cls) if not name.startswith("_")]
        seen["names"] |= {f"{cls.__name__}.{name}": signature(getattr(cls, name)) for name in public}
    with SparkContext("local[2]", conf=conf) as sc:
        sc.setLogLevel("OFF")
        seen["chains"] = {seed: chains.Chain(sc, seed).run() for seed in range(first_seed, first_seed + count)}
        seen["cases"] = {name: outcome(case, sc, f"{folder}/{n}") for n, (name, case) in enumerate(cases.CASES.items())}
    with open(os.path.join(folder, "seen.json"), "w") as file:
        json.dump(seen, file)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
