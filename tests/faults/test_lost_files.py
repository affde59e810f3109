"""Map outputs and cached partitions that vanish or rot."""

import ast
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import cases
from support.damage import DAMAGES, delete, flip
from support.doors import DOORS, MAPS, PROGRAMMED, THRESHER, counter, every_door
from support.watching import task_of


def block_files(site):
    return sorted(site.scratch.glob("*/*.blocks"), key=task_of)


def reruns(run):
    return sorted((Counter(run.stored()) - Counter(set(run.stored()))).elements())


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("damages", [DAMAGES[:3], DAMAGES[3:]], ids=lambda each: "-".join(d.__name__ for d in each))
def test_only_the_maps_whose_files_are_damaged_run_again(site, undisturbed, door, damages):
    run = site.start(door)
    pause = run.until("fetch")
    victims = block_files(site)[-len(damages) :]
    for damage, path in zip(damages, victims, strict=True):
        damage(path)
    pause.release()
    site.check_success(run)
    assert site.saved() == undisturbed(door)[0]
    assert reruns(run) == list(map(task_of, victims))


@every_door(or_only=["rdd", "mrjob"])
def test_finished_reducers_are_kept_when_a_rerun_map_gives_the_same(site, door):
    run = site.start(door, slots=1)
    pause = run.until("sync")
    for path in block_files(site):
        delete(path)
    pause.release()
    site.check_success(run)
    assert reruns(run)
    assert run.count("sync") == len(site.saved()) - 1


def test_the_whole_scratch_folder_is_deleted(site):
    run = site.start("rdd")
    pause = run.until("fetch")
    shutil.rmtree(pause.path.parent)
    pause.release()
    site.check_success(run)


@pytest.mark.parametrize("damage", [delete, flip], ids=["delete", "flip"])
def test_every_scratch_file_is_damaged_between_two_actions(site, damage):
    run = site.submit(
        """
        names = sc.broadcast(["even", "odd"])
        numbers = sc.parallelize(list(range(200_000)), 2).cache()
        totals = numbers.map(lambda n: (names.value[n % 2], n)).reduceByKey(lambda a, b: a + b)
        print(sorted(totals.collect()))
        sys.audit("watch.pause", "between", "")
        print(sorted(totals.collect()))
        """
    )
    for pause in run:
        if pause.phase == "between":
            for path in filter(Path.is_file, site.scratch.glob("*/*")):
                damage(path)
    assert run.finish() == 0, run.stderr
    assert run.stdout == "[('even', 9999900000), ('odd', 10000000000)]\n" * 2
    assert reruns(run)


def test_a_file_that_goes_bad_every_time_fails_the_job(site):
    run = site.start("rdd", slots=1)
    for pause in run:
        if pause.at("fetch") and task_of(pause.path)[1] == 0:
            pause.path.write_bytes(b"")
    assert "could not read an input that was made 4 times" in site.check_failure(run)


@pytest.mark.parametrize("damage", DAMAGES[: cases(3, None)], ids=lambda damage: damage.__name__)
def test_a_damaged_cached_partition_is_remade_alone(site, damage):
    run = site.submit(
        """
        seen = sc.accumulator(0)
        squares = sc.range(4000, numSlices=4).map(lambda n: seen.add(1) or n * n).cache()
        print(squares.sum())
        sys.audit("watch.pause", "between", "")
        print(squares.sum(), seen.value)
        """
    )
    for pause in run:
        if pause.phase == "between":
            damage(victim := block_files(site)[2])
    assert run.finish() == 0, run.stderr
    total = sum(n * n for n in range(4000))
    assert run.stdout == f"{total}\n{total} 4000\n"
    assert reruns(run) == [task_of(victim)]


def test_recovery_goes_back_through_as_many_stages_as_are_lost(site):
    run = site.submit(
        """
        pairs = sc.parallelize(range(600), 2).map(lambda n: (n % 60, n))
        for size in 30, 10:
            pairs = pairs.reduceByKey(lambda a, b: a + b, 2).map(lambda pair, size=size: (pair[0] % size, pair[1]))
        totals = pairs.reduceByKey(lambda a, b: a + b, 2)
        print(sorted(totals.collect()))
        sys.audit("watch.pause", "between", "")
        print(sorted(totals.collect()))
        """
    )
    for pause in run:
        if pause.phase == "between":
            files = block_files(site)
            for path in files[2], files[4]:
                flip(path)
    assert run.finish() == 0, run.stderr
    assert run.stdout == f"{[(key, sum(range(key, 600, 10))) for key in range(10)]}\n" * 2
    assert reruns(run) == [task_of(files[2]), task_of(files[4])]


@pytest.mark.parametrize("handler", ["pass", "raise KeyError('mine')"], ids=["swallows", "replaces"])
def test_a_function_that_catches_everything_cannot_hide_a_lost_file(site, handler):
    run = site.submit(
        f"""
        def careless(rows):
            count = 0
            try:
                for _ in rows:
                    count += 1
            except:
                {handler}
            return [count]

        print(sc.range(1000, numSlices=2).repartition(2).mapPartitions(careless).sum())
        """,
        slots=1,
    )
    pause = run.until("fetch")
    delete(pause.path)
    pause.release()
    assert run.finish() == 0, run.stderr
    assert run.stdout == "1000\n"


def test_a_step_that_is_rerun_for_a_later_one_is_not_counted_again(site):
    (site.root / "steps.py").write_text(
        "from mrjob.job import MRJob\n"
        "from mrjob.step import MRStep\n"
        "class Twice(MRJob):\n"
        "    def first(self, _, line):\n"
        "        self.increment_counter('seen', 'lines')\n"
        "        yield 'all', 1\n"
        "    def second(self, key, counts):\n"
        "        yield key, sum(counts)\n"
        "    def steps(self):\n"
        "        return [MRStep(mapper=self.first), MRStep(reducer=self.second)]\n"
        "if __name__ == '__main__':\n"
        "    Twice.run()\n"
    )
    run = site.watch([*THRESHER, "submit", "--master", "local[1]", "steps.py", "--no-conf", site.input])
    pause = run.until("fetch")
    delete(pause.path)
    pause.release()
    assert run.finish() == 0, run.stderr
    assert reruns(run) == [task_of(pause.path)]
    assert run.stdout == f'"all"\t{len(site.lines)}\n'
    assert counter(run, "lines") == len(site.lines)


@pytest.mark.parametrize("door", PROGRAMMED)
def test_random_maps_that_run_again_neither_lose_nor_double_a_row(site, door):
    site.write([[f"?{file}-{line:03}" for line in range(200)] for file in range(MAPS)])
    run = site.start(door, slots=1)
    pause = run.until("sync")
    delete(block_files(site)[1])
    pause.release()
    assert run.finish() == 0, run.stderr
    assert sorted((word[word.index("?") :], count) for word, count in site.counts().items()) == [
        (line, 1) for line in site.lines
    ]
    assert run.count("sync") > len(site.saved()) - 1
    assert counter(run, "lines") == counter(run, "totals") == len(site.lines)


RANDOM = """
    import random
    draw = lambda n: (random.SystemRandom().random(), n)
    rows = sc.range(600, numSlices=3)
    def announce(rows):
        yield from rows
        sys.audit("watch.pause", "finish", "")
"""
SHUFFLES = {
    "partitionBy": "rows.map(draw).partitionBy(3).values()",
    "sortByKey": "rows.map(draw).sortByKey(numPartitions=3).values()",
    "cached": "rows.map(draw).partitionBy(3).cache().values()",
    "repartition": "rows.mapPartitions(lambda part: sorted(part, key=draw)).repartition(3)",
    "two shuffles": "rows.map(draw).partitionBy(3).values().repartition(3)",
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_collect_over_random_maps_has_each_row_once(site, shuffle):
    run = site.submit(f"{RANDOM}\n    print({SHUFFLES[shuffle]}.mapPartitions(announce).collect())", slots=1)
    pause = run.until("finish")
    for path in block_files(site):
        if task_of(path)[1] == 1:
            delete(path)
    pause.release()
    assert run.finish() == 0, run.stderr
    assert reruns(run)
    assert sorted(ast.literal_eval(run.stdout)) == list(range(600))


def test_an_iterator_that_has_handed_out_random_rows_fails_rather_than_mix_them(site):
    run = site.submit(
        f"{RANDOM}\n    print(list({SHUFFLES['partitionBy']}.mapPartitions(announce).toLocalIterator()))", slots=1
    )
    pause = run.until("finish")
    delete(block_files(site)[1])
    pause.release()
    assert "gave different output when it was rerun" in site.check_failure(run)
