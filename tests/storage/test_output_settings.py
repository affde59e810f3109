"""Hadoop's settings for output, through each front door. What is expected of RDDs is what PySpark 4.3 does."""

import bz2
import gzip
import os
import zlib

import pytest
from support import thresher
from support.storage import make_files, read_folder

from thresher import SparkConf, SparkContext
from thresher.errors import OutputExistsError, UsageError

COMPRESS = "mapreduce.output.fileoutputformat.compress"
GZIP = {COMPRESS: "true", f"{COMPRESS}.codec": "org.apache.hadoop.io.compress.GzipCodec"}
OLD_NAMES = {"mapred.output.compress": "true", "mapred.output.compression.codec": "BZip2Codec"}
UNPACK = {"": bytes, ".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}


def context(properties, prefix="spark.hadoop."):
    return SparkContext("local[1]", conf=SparkConf().setAll([(prefix + k, v) for k, v in properties.items()]))


@pytest.mark.parametrize(
    ("properties", "prefix", "suffix"),
    [
        ({COMPRESS: "true"}, "spark.hadoop.", ".deflate"),
        (GZIP, "spark.hadoop.", ".gz"),
        (OLD_NAMES, "spark.hadoop.", ".bz2"),
        (GZIP | {COMPRESS: "false"}, "spark.hadoop.", ""),
        (GZIP, "", ""),
    ],
)
def test_text_is_compressed_and_pickles_are_not(tmp_path, properties, prefix, suffix):
    with context(properties, prefix) as sc:
        rdd = sc.parallelize("x", 1)
        rdd.saveAsTextFile(tmp_path / "text")
        rdd.saveAsTextFile(tmp_path / "named", "xz")
        rdd.saveAsPickleFile(tmp_path / "pickles")
    saved = read_folder(tmp_path)
    assert UNPACK[suffix](saved[f"text/part-00000{suffix}"]) == b"x\n"
    assert {"named/part-00000.xz", "pickles/part-00000"} < saved.keys()


def test_an_unsupported_codec_is_refused_before_any_work(tmp_path):
    with context(GZIP | {f"{COMPRESS}.codec": "LzoCodec"}) as sc, pytest.raises(UsageError, match="LzoCodec"):
        sc.range(1).map(lambda _: 1 / 0).saveAsTextFile(tmp_path / "out")


def test_without_validation_parts_replace_their_namesakes_and_all_else_stays(tmp_path):
    make_files(tmp_path, {"out/mine": "m", "out/sub/mine": "s", "file": "f"})
    with context({"validateOutputSpecs": "false"}) as sc:
        sc.parallelize("abc", 3).saveAsTextFile(tmp_path / "out")
        sc.parallelize("xy", 2).saveAsTextFile(tmp_path / "out")
        with pytest.raises(OutputExistsError, match="not a folder"):
            sc.range(1).saveAsTextFile(tmp_path / "file")
        for record in 1, 2:
            sc.parallelize([record], 1).saveAsPickleFile(tmp_path / "pickles")
        assert sc.pickleFile(str(tmp_path / "pickles")).collect() == [2]
    parts = {"part-00000": b"x\n", "part-00001": b"y\n", "part-00002": b"c\n"}
    assert read_folder(tmp_path / "out") == {"_SUCCESS": b"", "mine": b"m", "sub/mine": b"s", **parts}


def test_the_success_marker_can_be_left_out(tmp_path):
    with context({"mapreduce.fileoutputcommitter.marksuccessfuljobs": "false"}) as sc:
        sc.range(1, numSlices=1).saveAsTextFile(tmp_path / "text")
        sc.range(1, numSlices=1).saveAsPickleFile(tmp_path / "pickles")
    assert read_folder(tmp_path).keys() == {"text/part-00000", "pickles/part-00000"}


def test_a_ready_made_job_compresses_its_folder_but_not_standard_output(tmp_path):
    flags = [f"-D{name}={value}" for name, value in GZIP.items()]
    assert thresher("wordcount", *flags, "-", "-", input="a a").stdout == "a\t2\n"
    assert not thresher("wordcount", *flags, "-", tmp_path / "out", input="a a").returncode
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-r-00000.gz"]
    assert gzip.decompress((tmp_path / "out/part-r-00000.gz").read_bytes()) == b"a\t2\n"


def test_an_mrjob_spark_step_keeps_the_empty_folder_that_it_is_given(tmp_path):
    script = """
from mrjob.job import MRJob

class Copy(MRJob):
    def spark(self, source, target):
        from pyspark import SparkContext
        SparkContext("local[1]").textFile(source, 1).saveAsTextFile(target)

if __name__ == "__main__":
    Copy.run()
"""
    make_files(tmp_path, {"job.py": script, "in": "a\n"})
    (output := tmp_path / "out").mkdir(0o700)
    before = output.stat()
    done = thresher("submit", tmp_path / "job.py", "--no-conf", tmp_path / "in", "-o", output)
    assert not done.returncode, done.stderr
    assert read_folder(output) == {"part-00000": b"a\n", "_SUCCESS": b""}
    assert output.stat()[:2] == before[:2] and len(os.listdir(tmp_path)) == 3
