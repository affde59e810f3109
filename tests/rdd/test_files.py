"""Pickle files, checkpoints and tables."""

import csv
import datetime
import json
import shutil
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet
import pytest

from thresher import Row, StorageLevel
from thresher.errors import InputError, OutputExistsError

SAMPLES = Path(__file__).parent / "samples"
PEOPLE = [
    {"name": "Ada, Countess", "born": 1815},
    {"name": 'Alan "Prof"\nTuring', "born": 1912},
    {"name": "語", "born": 1},
]


def test_pickle_files_of_version_1_still_open(sc):
    plain, row, (key, group) = sc.pickleFile(SAMPLES / "pickles-1").collect()
    assert plain == (1, 2.5, "é", b"\0", None, [Decimal("0.1")], {"day": datetime.date(2000, 1, 2)})
    assert (row, row.name) == (("Ada",), "Ada")
    assert (key, list(group)) == ("group", [1, 2])


def test_pickle_files_that_name_our_own_classes_still_open(sc):
    total, level, conf, context, stats, partitioner, stage = sc.pickleFile(SAMPLES / "pickles-1-classes").collect()
    assert (total, total.confidence, level, conf.get("a")) == (3.0, 1.0, StorageLevel.DISK_ONLY, "b")
    assert (context.partitionId(), stats.mean(), partitioner.numPartitions, stage.stageId) == (0, 1.0, 3, 0)


def test_checkpoints_of_version_1_still_open(sc):
    assert sc.pickleFile(SAMPLES / "checkpoint-1").glom().collect() == [[(0, "a")], [(1, "b")]]


def test_pickle_files_keep_classes_from_a_script(sc, tmp_path):
    @dataclass
    class Item:
        number: int

    sc.range(3, numSlices=5).map(Item).saveAsPickleFile(tmp_path / "out")
    assert sc.pickleFile(tmp_path / "out").collect() == [Item(0), Item(1), Item(2)]


@pytest.fixture(scope="module")
def several_blocks(sc, tmp_path_factory):
    path = tmp_path_factory.mktemp("pickles") / "out"
    sc.range(40_000, numSlices=1).saveAsPickleFile(path)
    return path / "part-00000"


@pytest.mark.parametrize("partitions", [1, 3, 17])
def test_a_pickle_file_is_the_same_however_it_is_split(sc, several_blocks, partitions):
    records = sc.pickleFile(several_blocks, partitions)
    assert records.getNumPartitions() == partitions
    assert records.collect() == list(range(40_000))


def test_a_tiny_pickle_file_cut_at_every_byte(sc, tmp_path):
    sc.parallelize(["only"], 1).saveAsPickleFile(tmp_path / "out")
    assert sc.pickleFile(tmp_path / "out", 1000).collect() == ["only"]


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-24], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data + data, "goes on after its end"),
        (lambda data: flip(data, 23), "damaged"),
        (lambda data: flip(data, len(data) - 100), "damaged"),
        (lambda data: data[:15] + b"\x02" + data[16:], "version 2"),
        (lambda data: b"SEQ\x06\x19org.apache.hadoop.io.Text" + data, "SequenceFile"),
        (lambda data: b"", "not written by saveAsPickleFile"),
        (lambda data: b"plain text\n" * 9, "not written by saveAsPickleFile"),
    ],
)
def test_a_bad_pickle_file_is_refused(sc, several_blocks, tmp_path, damage, message, partitions):
    (bad := tmp_path / "bad").write_bytes(damage(several_blocks.read_bytes()))
    with pytest.raises(InputError, match=f"bad .*{message}"):
        sc.pickleFile(bad, partitions).count()


def test_a_lost_checkpoint_is_an_error(sc, tmp_path):
    sc.setCheckpointDir(tmp_path / "odd, [name]")
    (numbers := sc.range(3)).checkpoint()
    assert numbers.sum() == 3
    shutil.rmtree(tmp_path / "odd, [name]")
    with pytest.raises(InputError, match="part-0000"):
        numbers.sum()


def test_json_lines(sc, tmp_path):
    sc.parallelize([*PEOPLE, Row(name="Grace")], 2).saveAsJsonFile(tmp_path / "out")
    lines = [line for part in sorted(tmp_path.glob("out/*.jsonl")) for line in part.read_text().splitlines()]
    assert list(map(json.loads, lines)) == sc.jsonFile(tmp_path / "out").collect() == [*PEOPLE, {"name": "Grace"}]
    sc.parallelize(PEOPLE).saveAsJsonFile(tmp_path / "zipped", compression="gzip")
    assert sc.jsonFile(tmp_path / "zipped" / "*.gz").collect() == PEOPLE


def test_csv(sc, tmp_path):
    sc.parallelize(PEOPLE, 4).saveAsCsvFile(tmp_path / "out")
    as_text = [{key: str(value) for key, value in person.items()} for person in PEOPLE]
    parts = [part.read_text().splitlines(keepends=True) for part in sorted(tmp_path.glob("out/*.csv"))]
    assert [row for part in parts for row in csv.DictReader(part)] == as_text
    assert sc.csvFile(tmp_path / "out").collect() == as_text
    assert sc.csvFile(tmp_path / "out", columns=["Born"]).first() == {"Born": "1815"}


def test_csv_as_a_spreadsheet_saves_it(sc, tmp_path):
    (path := tmp_path / "sheet.csv").write_bytes(b"\xef\xbb\xbfPeople;\r\n;\r\nname;born\r\nAda;1815\r\n;\r\n")
    assert sc.csvFile(path).collect() == [{"name": "Ada", "born": "1815"}]


def test_parquet(sc, tmp_path):
    sc.parallelize(PEOPLE, 4).saveAsParquetFile(tmp_path / "out")
    assert (
        pyarrow.parquet.read_table(tmp_path / "out").to_pylist() == sc.parquetFile(tmp_path / "out").collect() == PEOPLE
    )
    assert sc.parquetFile(tmp_path / "out", columns=["born"]).first() == {"born": 1815}


@pytest.mark.parametrize("kind", ["Text", "Pickle", "Json", "Csv", "Parquet"])
def test_saving_leaves_an_existing_output_alone(sc, tmp_path, kind):
    (tmp_path / "precious").write_text("keep")
    with pytest.raises(OutputExistsError):
        getattr(sc.parallelize(PEOPLE), f"saveAs{kind}File")(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["keep"]


def test_records_that_end_at_any_text(sc, tmp_path):
    (path := tmp_path / "paragraphs").write_text("a\nb\n\nc\n\n")
    assert sc.textFile(path, delimiter="\n\n").collect() == ["a\nb", "c"]
