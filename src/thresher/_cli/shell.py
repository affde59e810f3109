"""`thresher shell`: an interactive Python with `sc` and `spark` ready."""

import sys
from importlib.util import find_spec
from types import ModuleType

import thresher
from thresher._cli import submit


def main(name: str, arguments: list[str]) -> int:
    submit.fix_hash_seed()
    parser = submit.parser_of(
        name,
        "Starts IPython, or else Python, with `sc` and `spark` ready. It takes the flags of `thresher submit`.",
        "thresher shell --master 'local[4]'",
        "thresher shell [OPTIONS]",
    )
    submit.prepare(submit.parse(parser, arguments), "shell", "")
    # What is typed lives in `__main__`, as in a script, so that it reaches workers by value.
    module = sys.modules["__main__"] = ModuleType("__main__")
    spark = thresher.SparkSession.builder.getOrCreate()
    vars(module).update(spark=spark, sc=spark.sparkContext)
    banner = f"Thresher {thresher.__version__}: `sc` and `spark` are ready, on {spark.sparkContext.master}."
    sys.argv = [""]
    if find_spec("IPython"):
        from IPython import start_ipython

        print(banner, file=sys.stderr)
        start_ipython(["--no-banner"], user_ns=dict(vars(module)))
    else:
        import code

        if sys.stdin.isatty():
            getattr(sys, "__interactivehook__", bool)()  # completion and history
        code.interact(banner, local=vars(module), exitmsg="")
    return 0
