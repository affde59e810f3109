"""--skip-bad-records."""

import os
from collections import Counter
from signal import SIGKILL

import pytest
from support.damage import delete
from support.doors import PROGRAMMED, THRESHER, counter, every_door, text


def plant(site, bad):
    """Puts lines at {(file, line number): line} and gives each one's path, byte offset and text."""
    files, places = text(200), []
    for (file, number), line in bad.items():
        files[file][number] = line.ljust(len(files[file][number]), "x")
    for file, number in sorted(bad):
        offset = sum(len(line) + 1 for line in files[file][:number])
        places.append((str(site.input / f"{file}.txt"), offset, files[file][number]))
    site.write(files)
    return places


def counts_without(site, places):
    return Counter(word for line in site.lines if line not in [bad for *_, bad in places] for word in line.split())


@pytest.mark.parametrize("door", PROGRAMMED)
def test_lines_that_raise_or_crash_are_set_aside_with_their_place_and_error(site, door):
    """One task crashes on more lines than it has attempts, among them its first, its last and two neighbours."""
    crashes = {(1, number): f"before CRASH {number} " for number in (0, 50, 51, 120, 199)}
    places = plant(site, {(0, 7): "before RAISE ", **crashes, (1, 52): "RAISE too ", (3, 199): "last RAISE "})
    run = site.start(door, options=["--skip-bad-records", 8])
    assert run.finish() == 0, run.stderr
    assert site.counts() == counts_without(site, places)
    skipped = sorted(site.skipped(), key=lambda record: (record["file"], record["position"]))
    assert [(record["file"], record["position"]) for record in skipped] == [place[:2] for place in places]
    for record, (_, _, line) in zip(skipped, places, strict=True):
        assert line in record["record"]
        causes = ["cannot take RAISE"] if "RAISE" in line else ["SIGSEGV", "Segmentation fault"]
        assert any(cause in record["error"] for cause in causes)
    assert "skipped 8 bad records" in run.stderr
    assert not site.leftovers()


@pytest.mark.parametrize("door", PROGRAMMED)
def test_keys_that_a_reducer_fails_on_are_set_aside_whole(site, door):
    plant(site, {(file, 9): "RAISE-KEY CRASH-KEY CRASH-KEY " for file in range(3)})
    run = site.start(door, options=["--skip-bad-records", 2])
    assert run.finish() == 0, run.stderr
    assert site.counts() == {word: count for word, count in counts_without(site, []).items() if "-KEY" not in word}
    crashed, raised = sorted(site.skipped(), key=lambda record: "RAISE-KEY" in record["record"])
    assert "CRASH-KEY" in crashed["record"] and "cannot take RAISE-KEY" in raised["error"]
    assert counter(run, "lines") == len(site.lines)


@pytest.mark.parametrize("door", PROGRAMMED)
def test_the_limit_holds_for_all_tasks_together(site, door):
    plant(site, {(0, 1): "RAISE ", (1, 1): "CRASH ", (2, 1): "RAISE "})
    message = site.check_failure(site.start(door, options=["--skip-bad-records", 2]))
    assert "more than 2 bad records" in message


@pytest.mark.parametrize("word", ["RAISE", "CRASH"])
@pytest.mark.parametrize("door", PROGRAMMED)
def test_nothing_is_set_aside_by_default(site, door, word):
    plant(site, {(2, 100): f"{word} "})
    message = site.check_failure(run := site.start(door))
    assert len(run.reads("2.txt")) == (4 if word == "CRASH" and door != "streaming" else 1)
    assert any(cause in message for cause in ["cannot take RAISE", "SIGSEGV", "Segmentation fault"])
    assert "2.txt" in message
    assert not site.skipped()


@every_door(PROGRAMMED, or_only=["rdd", "streaming"])
def test_a_map_that_runs_again_reports_its_bad_records_once(site, door):
    places = plant(site, {(0, 5): "RAISE ", (0, 9): "CRASH "})
    run = site.start(door, options=["--skip-bad-records", 2])
    pause = run.until("fetch")
    for path in site.scratch.glob("*/*.blocks"):
        delete(path)
    pause.release()
    assert run.finish() == 0, run.stderr
    assert site.counts() == counts_without(site, places)
    assert len(site.skipped()) == 2


def test_a_record_is_not_blamed_for_one_death_that_was_not_its_doing(site):
    run = site.submit(
        """
        def wait_at_five(n):
            if n == 5:
                sys.audit("watch.pause", "five", "")
            return n

        print(sc.range(10).map(wait_at_five).sum())
        """,
        settings={"thresher.skipBadRecords": 5},
    )
    run.signal(run.until("five").pid, SIGKILL)
    assert run.finish() == 0, run.stderr
    assert (run.stdout, site.skipped()) == ("45\n", [])


def test_every_per_record_function_and_every_way_to_die_is_covered(site):
    run = site.submit(
        """
        def unless(bad, fail, result):
            return lambda n: fail() if n == bad else result(n)

        def half_then_fail(n):
            yield n
            if n == 3:
                raise KeyError(n)

        kept = (
            sc.range(10, numSlices=2)
            .map(unless(1, os.abort, lambda n: n))
            .filter(unless(2, lambda: os._exit(0), lambda n: True))
            .flatMap(half_then_fail)
            .keyBy(unless(4, sys.exit, str))
            .mapValues(unless(5, lambda: next(iter(())), lambda n: n))
            .flatMapValues(unless(6, lambda: os.kill(os.getpid(), 9), lambda n: [n]))
            .values()
        )
        print(kept.collect())
        """,
        settings={"thresher.skipBadRecords": 6},
    )
    assert run.finish() == 0, run.stderr
    assert run.stdout == "[0, 7, 8, 9]\n"
    assert [record["record"] for record in site.skipped()] == ["1", "2", "3", "4", "('5', 5)", "('6', 6)"]


@pytest.mark.parametrize(
    ("lines", "known"),
    [("lines.cache().map(str.strip).cache()", True), ("lines.mapPartitions(sorted)", False)],
    ids=["cached", "held back"],
)
def test_a_position_is_right_or_left_out(site, lines, known):
    ((file, position, _),) = places = plant(site, {(2, 30): "bad "})
    run = site.submit(
        f"""
        lines = sc.textFile("input")
        print({lines}.flatMap(lambda line: [int(word[1:]) for word in line.split()]).count())
        """,
        settings={"thresher.skipBadRecords": 1},
    )
    assert run.finish() == 0, run.stderr
    assert int(run.stdout) == counts_without(site, places).total()
    assert [(each["file"], each["position"]) for each in site.skipped()] == [(file, position if known else None)]


def test_a_ready_made_job_sets_bad_rows_aside(site):
    (table := site.root / "prices.txt").write_text("pear 10\nfig nine\nplum 2\n")
    options = ["--field", 2, "--numeric", "--skip-bad-records", 1]
    run = site.watch([*THRESHER, "sort", *options, table, "-"])
    assert run.finish() == 0, run.stderr
    assert run.stdout == "plum 2\npear 10\n"
    (record,) = site.skipped()
    assert (record["file"], record["position"]) == (os.fspath(table), 8)
    assert "fig nine" in record["record"]
