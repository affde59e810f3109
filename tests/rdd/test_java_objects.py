"""What programs reach through `sc._jvm` and `sc._jsc`. `test_against_pyspark.py` compares more with PySpark."""

import pytest
from support import thresher
from support.storage import make_files, read_folder

from thresher import SparkContext
from thresher.errors import ThresherError, UsageError


def test_loggers_write_to_standard_error_at_their_level(tmp_path):
    (tmp_path / "job.py").write_text(
        """if True:
        import logging
        from py4j.java_gateway import java_import
        from pyspark import SparkContext
        sc = SparkContext("local[1]")
        log4j = sc._jvm.org.apache.log4j
        log = log4j.LogManager.getLogger("job")
        log.info("100% shown")
        log.debug("hidden")
        sc.setLogLevel("ERROR")
        log.warn("hidden")
        java_import(sc._gateway.jvm, "org.slf4j.*")
        sc._jvm.LoggerFactory.getLogger("other").error("{} of {}", 1, 2)
        log4j.LogManager.getRootLogger().setLevel(log4j.Level.OFF)
        log.fatal("hidden")
        logging.warning("Python's own")
        log.setLevel(log4j.Level.WARN)
        log.warn("once")"""
    )
    said = thresher("submit", "job.py", cwd=tmp_path).stderr.splitlines()
    assert [line.split(" ", 2)[-1] for line in said[:2]] == ["INFO log4j.job: 100% shown", "ERROR log4j.other: 1 of 2"]
    assert said[2:] == ["WARNING:root:Python's own", "WARNING:log4j.job:once"]


@pytest.fixture(scope="module")
def context():
    with SparkContext("local[1]") as sc:
        yield sc


def test_a_change_to_the_configuration_reaches_the_workers(context, tmp_path):
    configuration = context._jsc.hadoopConfiguration()
    assert context.range(2).count() == 2
    configuration.set("fs.permissions.umask-mode", "077")
    configuration.setBoolean("mapred.output.compress", True)
    context.range(1).saveAsTextFile(tmp_path / "out")
    assert (tmp_path / "out/part-00000.deflate").stat().st_mode & 0o777 == 0o600
    with pytest.raises(UsageError, match="pathFilter"):
        configuration.set("mapreduce.input.pathFilter.class", "com.example.Filter")


@pytest.mark.parametrize("scheme", ["file://", "local://"])
def test_a_file_system_lists_renames_and_deletes(context, tmp_path, scheme):
    make_files(tmp_path, {"a/_x": "1", "a/b/y": "22", "keep/z": ""})
    (tmp_path / "link").symlink_to(tmp_path / "keep")

    def at(name):
        return context._jvm.org.apache.hadoop.fs.Path(f"{scheme}{tmp_path}", name)

    system = at("a").getFileSystem(context._jsc.hadoopConfiguration())
    assert [status.getPath().getName() for status in system.globStatus(at("a/*"))] == ["_x", "b"]
    assert system.getContentSummary(at("a")).getLength() == 3
    assert (system.rename(at("a"), at("a/b")), system.rename(at("a"), at("keep"))) == (False, True)
    with pytest.raises(ThresherError, match="not empty"):
        system.delete(at("keep/a"), False)
    assert [system.delete(at("keep/a/b"), True) for _ in range(2)] == [True, False]
    assert scheme != "file://" or system.delete(at("link"), True)
    assert read_folder(tmp_path / "keep") == {"a/_x": b"1", "z": b""}
    with pytest.raises(UsageError, match=r"FileSystem\.setOwner is not supported"):
        system.setOwner(at("keep"), "a", "b")
