import os

import pytest
from support.storage import DEFAULTS, make_files

from thresher._settings import Settings
from thresher._storage import HADOOP, MRJOB, SPARK, list_files, locate
from thresher.errors import InputError, UsageError

NAMES = ["a/1.txt", "a/2.txt", "a/10.log", "a/_SUCCESS", "a/.hidden", "b/1.txt", "b/deep/3.txt", "odd [1],x*.txt"]


@pytest.fixture
def listed(tmp_path, monkeypatch):
    monkeypatch.chdir(make_files(tmp_path, dict.fromkeys(NAMES, "x")))
    return lambda paths, dialect=SPARK: [os.path.relpath(file.path) for file in list_files(paths, DEFAULTS, dialect)]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("a", ["a/1.txt", "a/10.log", "a/2.txt"]),
        ("a/", ["a/1.txt", "a/10.log", "a/2.txt"]),
        ("a/*", ["a/1.txt", "a/10.log", "a/2.txt"]),
        ("*/?.txt", ["a/1.txt", "a/2.txt", "b/1.txt"]),
        ("a/[2-9].txt", ["a/2.txt"]),
        ("a/[^2].txt", ["a/1.txt"]),
        ("a/{2.txt,1{,0}.*}", ["a/1.txt", "a/10.log", "a/2.txt"]),
        ("{a,b/deep}/[23].txt,b/1.txt", ["a/2.txt", "b/deep/3.txt", "b/1.txt"]),
        ("b/1.txt, a/1.txt,b/1.txt", ["b/1.txt", "a/1.txt", "b/1.txt"]),
        (["b/d*", "a/2.txt"], ["b/deep/3.txt", "a/2.txt"]),
        ("odd [1],x*.txt", ["odd [1],x*.txt"]),
        (r"odd \[1\]?x\*.t*", ["odd [1],x*.txt"]),
        ("a/.hidden", ["a/.hidden"]),
    ],
)
def test_paths_folders_globs_and_lists(listed, paths, names):
    assert listed(paths) == names


def test_subfolders_follow_the_dialect(listed):
    with pytest.raises(InputError, match=r"Not a file: .*/b/deep"):
        listed("b")
    assert listed("b", HADOOP._replace(subfolders="skip")) == ["b/1.txt"]
    recursive = Settings({"spark.hadoop.mapreduce.input.fileinputformat.input.dir.recursive": "true"})
    assert len(list_files("b", recursive)) == 2
    assert listed(["a", "b"], MRJOB) == sorted(NAMES[:-1])


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ("nothing", "nothing does not exist"),
        ("a/*.csv", "matches no files"),
        ("a/_*", "matches no"),
        ("a,c", "/c does not"),
    ],
)
def test_a_missing_input_is_named(listed, paths, message):
    with pytest.raises(InputError, match=message):
        listed(paths)


def test_pipes_broken_links_and_loops_are_refused(listed):
    os.mkfifo("pipe")
    os.symlink("nowhere", "a/broken")
    os.symlink(".", "b/loop")
    for path, message in [("pipe", "not a regular file"), ("a", "broken is a link that leads"), ("b", "loop")]:
        with pytest.raises(InputError, match=message):
            listed(path, MRJOB)


def test_braces_cannot_multiply_without_bound(listed):
    with pytest.raises(UsageError, match="more than"):
        listed("{a,b,c,d,e,f,g,h,i,j}" * 9)


def test_file_uris_are_understood_and_spelled_by_dialect(tmp_path):
    path = make_files(tmp_path, {"f": ""}) / "f"
    assert {locate(f"{scheme}{path}") for scheme in ("", "file:", "file://", "file://localhost")} == {str(path)}
    assert [list_files(path, DEFAULTS, each)[0].uri for each in (SPARK, MRJOB)] == [f"file:{path}", f"file://{path}"]
