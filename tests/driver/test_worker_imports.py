"""No front door's workers import the driver, which would slow the start of every one."""

import os
import shlex

import pytest
from support import thresher
from support.mrjobs import CASES

# A worker descends from the one interpreter that is started with `-c`.
WATCH = """
import os, sys

def note(event, arguments):
    if event == "import" and "-c" in sys.orig_argv[:4]:
        with open(os.path.join(os.path.dirname(__file__), "imported"), "a") as file:
            print(arguments[0], file=file)

sys.addaudithook(note)
"""
RDDS = """
from pyspark import Row, SparkContext, SparkFiles, TaskContext

sc = SparkContext()
total, table = sc.accumulator(0), sc.broadcast({})
words = sc.textFile("in").flatMap(str.split).cache()
counts = words.map(lambda word: (word, TaskContext.get().partitionId())).reduceByKey(max).sortByKey()
counts.join(counts.groupByKey().mapValues(list)).repartition(2).zipWithIndex().saveAsPickleFile("pickles")
sc.pickleFile("pickles").sample(False, 0.5).distinct().keys().cartesian(words).take(0)
words.foreach(lambda word: total.add(len(table.value) + len(SparkFiles.getRootDirectory())))
words.pipe("cat").map(len).stats(), words.countByValue(), words.top(1), words.glom().first()
words.aggregate(0, lambda n, word: n + 1, max), words.keyBy(len).aggregateByKey(0, lambda n, word: n + 1, max).collect()
rows = words.map(lambda word: Row(word=word, size=len(word)))
rows.saveAsCsvFile("csv"), rows.saveAsJsonFile("json"), rows.saveAsTextFile("text")
sc.csvFile("csv").count(), sc.jsonFile("json").count(), sc.wholeTextFiles("text").count()
"""
JOB = """
from thresher import Job

class Count(Job):
    reducers = 2
    mapper = lambda self, offset, line: [(line, 1)]
    combiner = reducer = lambda self, line, counts: [(line, sum(counts))]

Count().run("in"), Count().run("in", "out")
"""
FIELDS = "-D mapred.output.key.comparator.class=KeyFieldBasedComparator -D mapred.text.key.comparator.options=-r"
COMMANDS = {
    "rdd": "submit rdds.py",
    "job": "submit job.py",
    "mrjob": f"submit {CASES} --no-conf in",
    "streaming": f"streaming {FIELDS} -input in -output out -inputformat KeyValueTextInputFormat -mapper cat "
    "-combiner cat -reducer cat -partitioner KeyFieldBasedPartitioner -numReduceTasks 2",
    "wordcount": "wordcount in out",
    "sort": "sort in out",
    "index": "index in out",
    "grep": "grep a in out",
}


@pytest.mark.parametrize("door", COMMANDS)
def test_workers_do_not_import_the_driver(door, tmp_path):
    for name, text in {"sitecustomize.py": WATCH, "rdds.py": RDDS, "job.py": JOB, "in": "a b\nb c\n"}.items():
        (tmp_path / name).write_text(text)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "CASE": "Steps"}
    done = thresher(*shlex.split(COMMANDS[door]), cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    imported = (tmp_path / "imported").read_text().split()
    assert "thresher._task.messages" in imported
    assert not [name for name in imported if name.startswith(("thresher._driver", "thresher._scheduler"))]
