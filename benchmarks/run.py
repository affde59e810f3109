"""Times Thresher beside its peers, from start to exit, and checks that the answers agree.

example:
  python benchmarks/make_data.py data && python benchmarks/run.py data --suites workloads,overhead
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from race import OUT, Digest, Entrant, race, same_files, same_lines, same_order

HERE = Path(__file__).resolve().parent
TOOLS = Path(os.environ.get("THRESHER_TOOLS", HERE.parent / ".tools"))
PEERS_PYTHON = TOOLS / "peers" / "bin" / "python"
THRESHER = Path(sys.executable).with_name("thresher")
SPARK = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "PYSPARK_PYTHON": str(PEERS_PYTHON),
    "PYSPARK_SUBMIT_ARGS": "--master local[2] --driver-memory 4g --conf spark.python.worker.memory=2g"
    " --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1"
    " --conf spark.ui.enabled=false --conf spark.ui.showConsoleProgress=false pyspark-shell",
}

Races = Iterator[tuple[str, dict[str, Entrant], Digest]]


def thresher(command: str, *arguments: str | Path) -> Entrant:
    return Entrant([THRESHER, command, "--master", "local[2]", *arguments])


def digest_of(program: Path) -> Digest:
    return same_order if program.stem.startswith("total_sort") else same_lines


def workloads(data: Path) -> Races:
    for program in sorted(HERE.glob("programs/*.py")):
        entrants = {
            "thresher": thresher("submit", program, data, OUT),
            "pyspark": Entrant([PEERS_PYTHON, program, data, OUT], SPARK, slow=True),
            "plain": Entrant([PEERS_PYTHON, HERE / "peers/plain.py", program.stem, data, OUT], slow=True),
            "duckdb": Entrant([PEERS_PYTHON, HERE / "peers/duck.py", program.stem, data, OUT]),
            "unlifted": thresher("submit", "--conf", "thresher.lift=false", program, data, OUT)._replace(slow=True),
        }
        yield program.stem, entrants, digest_of(program)


def spellings(data: Path) -> Races:
    """The same jobs written in other ways, each beside the original."""
    for program in sorted(HERE.glob("programs/*.py")):
        if others := sorted(HERE.glob(f"spellings/{program.stem}__*.py")):
            entrants = {path.stem.partition("__")[2]: thresher("submit", path, data, OUT) for path in others}
            yield program.stem, {"original": thresher("submit", program, data, OUT), **entrants}, digest_of(program)


def lifting(data: Path) -> Races:
    """What it costs when rows have to be replayed, and when nothing lifts."""
    with tempfile.TemporaryDirectory() as dirty:
        Path(dirty, "orders").mkdir()
        for path in data.glob("orders/*"):
            with path.open("rb") as clean, Path(dirty, "orders", path.name).open("wb") as copy:
                copy.writelines(line if n % 10_000 else b"1,n/a,sku1,1\n" + line for n, line in enumerate(clean, 1))
        program = HERE / "spellings/projection__unpacking.py"
        entrants = {"clean": thresher("submit", program, data), "dirty": thresher("submit", program, dirty)}
        yield "dirty_rows", entrants, same_lines
    flags = {"lift on": "thresher.lift=true", "lift off": "thresher.lift=false"}
    entrants = {name: thresher("submit", "--conf", flag, HERE / "unliftable.py", data) for name, flag in flags.items()}
    yield "unliftable", entrants, same_lines


def records(data: Path) -> Races:
    """Tables and records with named fields, beside the same jobs on lines and tuples."""
    summing, holding, log = (HERE / "records" / name for name in ("table_sum.py", "holders.py", "access_log.py"))
    for form in "csv", "json", "parquet":
        entrants = {
            "thresher": thresher("submit", summing, data, form),
            "by hand": thresher("submit", summing, data, "json_text" if form == "json" else "csv_text"),
            "duckdb": Entrant([PEERS_PYTHON, HERE / "peers/duck.py", f"{form}_sum", data]),
        }
        yield f"{form}_sum", entrants, same_lines
    holders = "tuple", "row", "namedtuple", "dataclass", "dict"
    yield "holders", {name: thresher("submit", holding, data, name) for name in holders}, same_lines
    spark = Entrant([PEERS_PYTHON, log, data], SPARK, slow=True)
    yield "access_log", {"thresher": thresher("submit", log, data), "pyspark": spark}, same_lines


def mixed(data: Path) -> Races:
    """Programs that use both RDDs and DataFrames."""
    for program in sorted(HERE.glob("mixed/*.py")):
        spark = Entrant([PEERS_PYTHON, program, data, OUT], SPARK, slow=True)
        yield program.stem, {"thresher": thresher("submit", program, data, OUT), "pyspark": spark}, same_order


def overhead(data: Path) -> Races:
    for program in sorted(HERE.glob("small/*.py")):
        spark = Entrant([PEERS_PYTHON, program], SPARK, slow=True)
        yield program.stem, {"thresher": thresher("submit", program), "pyspark": spark}, same_lines


def hadoop(data: Path) -> Races:
    # Hadoop's client jars leave out two logging libraries, which PySpark ships.
    spark_jars = next(TOOLS.glob("peers/lib/*/site-packages/pyspark/jars"))
    jars = [*TOOLS.glob("jars/*.jar"), *spark_jars.glob("slf4j-api-*"), *spark_jars.glob("jcl-over-slf4j-*")]
    classes = HERE.parent / "build" / "benchmarks"
    path = os.pathsep.join(map(str, [classes, *jars]))
    subprocess.run(["javac", "-cp", path, "-d", classes, HERE / "peers/WordCount.java"], check=True)
    java = Entrant(["java", "-cp", path, "WordCount", data / "text", OUT, "2"], slow=True)
    yield "wordcount", {"thresher": thresher("wordcount", "-r", "2", data / "text", OUT), "hadoop": java}, same_files

    job = [HERE / "mrjob_wordcount.py", data / "text/0.txt", "-o", OUT]
    mrjob = Entrant([PEERS_PYTHON, *job, "-r", "local", "--num-cores", "2", "--no-conf"], slow=True)
    yield "mrjob_wordcount", {"thresher": thresher("submit", *job), "mrjob": mrjob}, same_lines

    streaming = [
        "-input",
        data / "records",
        "-output",
        OUT,
        "-mapper",
        "cat",
        "-reducer",
        "cat",
        "-numReduceTasks",
        "2",
    ]
    sort = Entrant(["sort", "--parallel=2", "-o", OUT, *sorted(data.glob("records/*"))], {"LC_ALL": "C"})

    def without_tabs(stdout: bytes, parts: list[Path]) -> bytes:
        """Streaming ends each line with the separator before an empty value."""
        return same_lines(stdout, parts).replace(b"\t", b"")

    yield "streaming_sort", {"thresher": thresher("streaming", *streaming), "sort": sort}, without_tabs


SUITES = {suite.__name__: suite for suite in (workloads, spellings, lifting, records, mixed, overhead, hadoop)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--suites", default=",".join(SUITES), help="default: %(default)s")
    parser.add_argument("--jobs", help="only these jobs, separated by commas")
    parser.add_argument("--engines", help="only these engines, separated by commas")
    parser.add_argument("--runs", type=int, default=3, help="of each quick engine; slow ones run once")
    parser.add_argument("--chart", type=Path, help="draw the workloads' times in this SVG file")
    options = parser.parse_args()
    found: dict[str, dict[str, float]] = {}
    for suite in options.suites.split(","):
        for job, entrants, digest in SUITES[suite](options.data.resolve()):
            if options.jobs and job not in options.jobs.split(","):
                continue
            chosen = {
                name: e for name, e in entrants.items() if not options.engines or name in options.engines.split(",")
            }
            seconds = race(chosen, digest, options.runs)
            print(json.dumps({"suite": suite, "job": job, **seconds}), flush=True)
            if suite == "workloads":
                found[job] = seconds
    if found and "thresher" in (engines := next(iter(found.values()))):
        means = {e: statistics.geometric_mean(s[e] / s["thresher"] for s in found.values()) for e in engines}
        print(
            json.dumps({"suite": "workloads", "times as long as thresher": {e: round(m, 2) for e, m in means.items()}})
        )
    if options.chart:
        from chart import draw

        options.chart.write_text(draw(found))


if __name__ == "__main__":
    main()
