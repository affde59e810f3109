"""Jobs that each lean on one of mrjob's features. The variable CASE names the one to run."""

import atexit
import collections
import csv
import multiprocessing
import os
import subprocess
import sys
import threading
from itertools import islice

from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep

Point = collections.namedtuple("Point", "x y")
LOCK = threading.Lock()
WRITER = csv.writer(sys.stdout, lineterminator="\n")
LEFT_OPEN = {}


class Words(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield word, sum(counts)


class Lines(MRJob):
    def mapper(self, key, line):
        yield key, line


class Listing(MRJob):
    def reducer(self, key, values):
        yield key, list(values)


class OddKeys(Listing):
    def mapper(self, _, line):
        if line.startswith("pear"):
            keys = [10, 9, 1, 1.0, True, None, (1, "a"), [1, "a"], {"b": 1, "a": 2}, {"a": 2, "b": 1}, {3: 4}]
            for number, key in enumerate([*keys, "é\t😀", 2**70, float("inf"), -0.0, Point(1, 2)]):
                yield key, (number, {"n": None})
            # Equal keys that are spelled differently join only within a reducer. Ballast puts them in the first.
            yield from [({"z": 0}, "ballast")] * 300


class Mutating(Listing):
    def mapper(self, _, line):
        shared = []
        for word in line.split():
            shared.append(word)
            yield "all", shared


class SortedValues(Listing):
    SORT_VALUES = True

    def mapper(self, _, line):
        for word in line.split():
            yield len(word) % 2, word
            yield "lengths", len(word) * 2


class FirstTwo(MRJob):
    def mapper(self, _, line):
        yield from enumerate(line.split())

    def reducer(self, number, words):
        return [(number, word) for word in islice(words, 2)]


class Hooks(MRJob):
    def mapper_init(self):
        self.seen = 0
        yield "start", 1

    def mapper(self, _, line):
        self.seen += 1

    def mapper_final(self):
        yield "seen", self.seen

    def combiner_init(self):
        yield "fresh", not hasattr(self, "seen")

    def reducer(self, key, values):
        yield key, list(values)


class OneKey(MRJob):
    def mapper(self, _, line):
        yield None, len(line)

    def reducer_init(self):
        self.total = 0

    def reducer(self, _, lengths):
        self.total += sum(lengths)

    def reducer_final(self):
        yield "total", self.total


class MapAndCombine(MRJob):
    mapper, combiner = Words.mapper, Words.combiner


class Steps(Words):
    def steps(self):
        return [
            MRStep(mapper=self.mapper, reducer=self.by_count),
            MRStep(reducer=self.gather, jobconf={"my.step": 2}),
            MRStep(mapper=self.describe),
        ]

    def by_count(self, word, counts):
        self.increment_counter("words, distinct", "seen")
        yield sum(counts), word

    def gather(self, count, words):
        self.increment_counter("counts", jobconf_from_env("my.step"), 10)
        yield count, sorted(words)

    def describe(self, count, words):
        self.set_status("describing")
        yield "+".join(words), [count, jobconf_from_env("my.step")]


class Pickles(MRJob):
    INTERNAL_PROTOCOL = protocol.PickleProtocol
    OUTPUT_PROTOCOL = protocol.ReprProtocol

    def mapper(self, _, line):
        for word in line.split():
            yield len(word), Point(word, {b"\t\n"})

    def reducer(self, length, points):
        yield (length,), [(point.x, point.y) for point in points]


class Text(MRJob):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.RawProtocol

    def mapper(self, key, value):
        yield key, value
        yield "two", "lines\nin one"

    def reducer(self, key, values):
        yield key, repr(list(values))


class Bytes(MRJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = protocol.BytesValueProtocol

    def mapper(self, _, line):
        yield None, line[::-1]


class Colons:
    def read(self, line):
        key, value = line.decode().split("\t:")
        return key, int(value)

    def write(self, key, value):
        return f"{key}\t:{value}".encode()


class OwnProtocol(Words):
    def internal_protocol(self):
        return Colons()

    OUTPUT_PROTOCOL = protocol.JSONValueProtocol


class Commands(MRJob):
    def steps(self):
        return [
            MRStep(mapper_cmd=["tr", " ", "\\n"], combiner_cmd="uniq", reducer_cmd="sh -c 'uniq | sed s/^/-/'"),
            MRStep(mapper_pre_filter="grep e", mapper=self.measure, reducer_pre_filter="grep -v ^6", reducer=self.tell),
        ]

    def pick_protocols(self, step_num, step_type):
        read, write = super().pick_protocols(step_num, step_type)
        return (protocol.RawValueProtocol().read if step_type == "mapper" else read), write

    def measure(self, _, line):
        yield len(line), line

    def tell(self, length, lines):
        yield length, list(lines)


class Options(MRJob):
    FILES = ("skipped_words.txt#skip",)
    JOBCONF = {"my.flag": True, "my.gone": "x", "my.number": 1}  # noqa: RUF012

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("-n", "--number", type=int, action="append")
        self.add_passthru_arg("--loud", action="store_true")
        self.add_file_arg("--extra")
        self.arg_parser.add_argument("--private", default="default")

    def jobconf(self):
        return {**super().jobconf(), "my.gone": None}

    def mapper_init(self):
        options = self.options
        with open("skip") as skip, open(options.extra) as extra:
            yield "files", [skip.read(), options.extra, len(extra.readline())]
        yield "options", [options.number, options.loud, options.private, self.is_task()]
        yield "env", [os.environ.get(name) for name in ("my_flag", "my_gone", "my_number", "COLOUR", "map_input_file")]

    def mapper(self, _, line):
        pass


class Setup(MRJob):
    def mapper(self, _, line):
        with open(os.environ["WORDS"]) as words, open("made") as made:
            yield words.read(), made.read()


class Raw(MRJob):
    def mapper_raw(self, path, uri):
        with open(path, "rb") as file:
            yield os.path.basename(uri), len(file.read())


class Streams(Listing):
    def mapper(self, _, line):
        print(f'"printed"\t{len(line)}')
        sys.stderr.write("reporter:counter:by,hand,1\n")


class Writers(MRJob):
    """Every way to write a row, in one order."""

    OUTPUT_PROTOCOL = protocol.RawValueProtocol

    def mapper_init(self):
        print("header", flush=True)
        atexit.register(print, "at exit")

    def mapper(self, _, line):
        yield None, line
        self.stdout.write(b"half a ")
        yield None, "row"
        WRITER.writerow([len(line), "a,b"])
        sys.stdout.flush()
        subprocess.run("echo child; echo reporter:counter:by,child,1 >&2", shell=True, check=True)
        os.write(1, b"descriptor\n")


def count_in_pool(line):
    MRJob([]).increment_counter("in", "pool")
    return len(line)


class Pooled(Listing):
    def mapper(self, _, line):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            yield "lengths", pool.map(count_in_pool, line.split())


class SideOutput(Words):
    def mapper(self, _, line):
        folder, number = (jobconf_from_env(f"mapreduce.task.{name}") for name in ("output.dir", "partition"))
        if number not in LEFT_OPEN:
            LEFT_OPEN[number] = open(f"{folder}/part-side-{number}", "w")  # noqa: SIM115
        LEFT_OPEN[number].write(f"{line}\n")
        return super().mapper(_, line)


class Explicit(MRJob):
    def mapper_final(self):
        step = MRStep(reducer_init=print, mapper_pre_filter="cat")
        yield "has", [step.has_explicit_mapper, step.has_explicit_combiner, step.has_explicit_reducer]


class OwnLoop(Listing):
    def mapper(self, _, line):
        yield "length", len(line)

    def map_pairs(self, pairs, step_num=0):
        return super().map_pairs(((key, line * 2) for key, line in pairs), step_num)


class Unpicklable(Words):
    def mapper(self, _, line):
        with LOCK:
            return list(super().mapper(_, line))


class Spark(Words):
    def steps(self):
        from mrjob.step import SparkStep

        return [MRStep(mapper=self.mapper), SparkStep(self.distinct), MRStep(reducer=self.reducer)]

    def distinct(self, source, target):
        from pyspark import SparkContext

        with SparkContext() as sc:
            sc.textFile(source).distinct().saveAsTextFile(target)


class HugeKey(MRJob):
    def mapper(self, _, line):
        for number in range(int(line)):
            yield ["a"], number
            yield ["b"], number
        yield ["c"], 0

    def reducer(self, key, numbers):
        key.append("changed")
        yield key, next(numbers) if key[0] == "a" else sum(numbers)


class Poisoned(MRJob):
    INPUT_PROTOCOL = protocol.JSONValueProtocol

    def mapper(self, _, number):
        yield number, 1
        if number == 13:
            os._exit(1)
        if number == 14:
            yield number, {"no JSON for a set"}
        if number == 15:
            next(iter(()))

    def reducer(self, number, ones):
        yield number, sum(ones) / number


if __name__ == "__main__":
    globals()[os.environ["CASE"]].run()
