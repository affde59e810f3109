"""Runs the examples in the docstrings of the installed client, and prints each one's outcome as JSON.

usage: docstrings.py MODULE...

An outcome is "passed", "raised" if an example ended in an error, or else what was printed and what should have been.
"""

import doctest
import importlib
import json
import sys

import pyspark.sql.functions
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[4]").getOrCreate()
pyspark.sql.functions.col  # noqa: B018 - the first use loads the client


class Runner(doctest.DocTestRunner):
    outcome = "passed"

    def report_failure(self, out, test, example, got):
        if self.outcome == "passed":
            wrong = {"example": example.source, "wanted": example.want, "got": got}
            self.outcome = "raised" if example.exc_msg and got.startswith("Traceback") else wrong

    def report_unexpected_exception(self, out, test, example, exc_info):
        if self.outcome == "passed":
            self.outcome = "raised"
            print(test.name, repr(exc_info[1])[:200], file=sys.stderr)


outcomes = {}
for name in sys.argv[1:]:
    module = importlib.import_module(f"pyspark.sql.{name}")
    names = {**vars(module), "spark": spark, "sc": spark.sparkContext}
    for test in doctest.DocTestFinder().find(module, globs=names):
        if any(not example.options.get(doctest.SKIP) for example in test.examples):
            runner = Runner(
                optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL
            )
            runner.run(test, out=len)
            outcomes[test.name.removeprefix("pyspark.sql.")] = runner.outcome
            for key in spark.conf.getAll:
                if key.startswith("spark.sql."):
                    spark.conf.unset(key)
print(json.dumps(outcomes))
