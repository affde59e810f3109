"""Writes Hadoop's kinds of file into the folder NAME, then describes those in every folder given. Prints JSON.

It runs under PySpark and under Thresher.
"""

import json
import os
import sys
import zlib

from pyspark import SparkContext

IO, OLD, NEW = "org.apache.hadoop.io.", "org.apache.hadoop.mapred.", "org.apache.hadoop.mapreduce.lib."
TEXT, LONG = IO + "Text", IO + "LongWritable"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
MANY = [(number, f"é{number * number}" * (number % 9)) for number in range(12_000)]
PAIRS = {
    "text": [("a", "b"), ("", "日本" * 100)],
    "numbers": [(1, 1.5), (-(2**31), float("inf"))],
    "long": [(2**40, True), (-(2**63), False)],
    "bytes": [(b"\0\xff", None), (b"", None)],
    "bytearray": [(None, bytearray(b"x"))],
    "map": [(1, {"a": 1, 2: {"b": None}}), (2, {})],
    "mixed": [(1, "a"), ("b", 2)],
    "list": [(1, [1, 2])],
}


def attempt(action):
    try:
        return action()
    except Exception:
        return "failed"


def write(sc, folder):
    def save(name, pairs, method, *arguments, **options):
        rdd = sc.parallelize(pairs, 1)
        return attempt(lambda: getattr(rdd, method)(f"{folder}/{name}", *arguments, **options))

    done = {name: save(f"seq-{name}", pairs, "saveAsSequenceFile") for name, pairs in PAIRS.items()}
    for codec in "Default", "Gzip", "BZip2", "Snappy", "Lz4":
        done[codec] = save(f"many-{codec}", MANY, "saveAsSequenceFile", f"{IO}compress.{codec}Codec")
    for codec in "Snappy", "Lz4":
        lines = [value for _, value in MANY] + ["x" * 600_000]
        done[f"lines {codec}"] = save(f"lines-{codec}", lines, "saveAsTextFile", f"{IO}compress.{codec}Codec")
        done[f"none {codec}"] = save(f"lines-none-{codec}", [], "saveAsTextFile", f"{IO}compress.{codec}Codec")
    by_record = {COMPRESS: "true", f"{COMPRESS}.type": "RECORD"}
    sequence = NEW + "output.SequenceFileOutputFormat"
    done["record"] = save("many-record", MANY[:900], "saveAsNewAPIHadoopFile", sequence, conf=by_record)
    done["plain"] = save("many-plain", MANY, "saveAsHadoopFile", OLD + "SequenceFileOutputFormat")
    shown = [("a", 1), ("b", None), (None, 1e10), (True, b"\1\xfe"), (None, None), (1e-4, "x\ty")]
    done["old text"] = save("lines-old", shown, "saveAsHadoopFile", OLD + "TextOutputFormat")
    separated = {"mapreduce.output.textoutputformat.separator": ";"}
    done["new text"] = save(
        "lines-new", shown, "saveAsNewAPIHadoopFile", NEW + "output.TextOutputFormat", conf=separated
    )
    return done


def summary(rdd):
    records = rdd.collect()
    return repr(records) if len(records) < 20 else [len(records), zlib.crc32(repr(records).encode())]


def read(sc, folder):
    found = {}
    for name in sorted(os.listdir(folder)):
        path = f"{folder}/{name}"
        if os.path.exists(f"{path}/_SUCCESS"):
            rdd = sc.textFile(path) if name.startswith("lines") else sc.sequenceFile(path, minSplits=3)
            found[name] = (
                sorted(each for each in os.listdir(path) if each[0] != "."),
                attempt(lambda rdd=rdd: summary(rdd)),
            )
    return found


def formats(sc):
    with open("text", "wb") as file:
        file.write(b"a\tb\tc\n\nd;e\n\xff\n")
    paragraphs = {"textinputformat.record.delimiter": "\n\n"}
    small = {"mapreduce.input.fileinputformat.split.maxsize": "5"}
    two = {"mapreduce.input.lineinputformat.linespermap": "2"}
    named = {"mapreduce.input.fileinputformat.inputdir": os.path.abspath("text")}
    calls = {
        "new": lambda: sc.newAPIHadoopFile("text", NEW + "input.TextInputFormat", LONG, TEXT),
        "delimiter": lambda: sc.newAPIHadoopFile("text", NEW + "input.TextInputFormat", LONG, TEXT, conf=paragraphs),
        "maxsize": lambda: sc.newAPIHadoopFile("text", NEW + "input.TextInputFormat", LONG, TEXT, conf=small),
        "old": lambda: sc.hadoopFile("text", OLD + "TextInputFormat", LONG, TEXT),
        "key": lambda: sc.hadoopFile("text", OLD + "KeyValueTextInputFormat", TEXT, TEXT),
        "lines": lambda: sc.newAPIHadoopFile("text", NEW + "input.NLineInputFormat", LONG, TEXT, conf=two),
        "combined": lambda: sc.newAPIHadoopFile("text,text", NEW + "input.CombineTextInputFormat", LONG, TEXT),
        "rdd": lambda: sc.hadoopRDD(OLD + "TextInputFormat", LONG, TEXT, conf=named),
        "as text": lambda: sc.hadoopFile(
            f"{sys.argv[1]}/seq-numbers", OLD + "SequenceFileAsTextInputFormat", TEXT, TEXT
        ),
    }
    return {name: attempt(lambda call=call: repr(call().glom().collect())) for name, call in calls.items()}


def java(sc):
    configuration, fs = sc._jsc.hadoopConfiguration(), sc._jvm.org.apache.hadoop.fs
    system, top = fs.FileSystem.get(configuration), fs.Path("top")
    configuration.set("textinputformat.record.delimiter", ";")
    seen = [sc.textFile("text").count(), configuration.get("textinputformat.record.delimiter"), configuration.get("no")]
    configuration.unset("textinputformat.record.delimiter")
    seen += [configuration.get("fs.defaultFS"), configuration.getInt("no", 3), system.exists(top)]
    sc.parallelize("ab", 2).saveAsTextFile("top/out")
    statuses = sorted(system.listStatus(fs.Path(top, "out")), key=lambda status: status.getPath().getName())
    seen += [(s.getPath().toString().replace(os.getcwd(), ""), s.getLen(), s.isDirectory()) for s in statuses]
    seen += [len(system.globStatus(fs.Path("top/*/part-*"))), system.globStatus(fs.Path("absent"))]
    seen += [str(fs.Path("a//b/").getParent()), fs.Path("hdfs://h:1/a/b").toUri().getPath(), str(system.getUri())]
    seen += [system.mkdirs(fs.Path("top/to")), system.rename(fs.Path("top/out/part-00000"), fs.Path("top/to"))]
    seen += [system.isFile(fs.Path("top/to/part-00000")), system.getContentSummary(fs.Path("top/to")).getFileCount()]
    seen += [attempt(lambda: system.delete(top, False)), attempt(lambda: system.listStatus(fs.Path("absent")))]
    return [*seen, top.getFileSystem(configuration).delete(top, True), system.delete(top, True)]


if __name__ == "__main__":
    context = SparkContext("local[2]")
    report = {"written": write(context, sys.argv[1]), "formats": formats(context), "java": java(context)}
    print(json.dumps(report | {folder: read(context, folder) for folder in sys.argv[1:]}))
