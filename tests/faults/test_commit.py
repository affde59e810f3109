"""Output is all or nothing, whatever happens to the driver."""

import random
import shutil
from signal import SIGKILL

import pytest
from support import cases
from support.doors import DOORS, PROGRAMMED, THRESHER, every_door, text


def kill_driver_at(run, moment, counts):
    for pause in run:
        moment -= counts(pause)
        if moment < 0:
            pause.hold()
            run.signal(run.pid, SIGKILL)
            break
    assert run.finish() == -SIGKILL


@every_door(or_only=["rdd", "job", "mrjob"])
def test_the_driver_is_killed_before_any_file_operation_and_the_command_is_run_again(site, undisturbed, door):
    """The runs share a folder, so each also starts among the remains of the one before."""
    saved, pauses = undisturbed(door)
    own = sum(not pause.in_worker for pause in pauses)
    moments = [(moment, False) for moment in range(own)] + [(moment, True) for moment in range(len(pauses) - own)]
    outcomes = set()
    for moment, in_worker in [(own - 1, False), *random.Random(door).sample(moments, cases(4, len(moments)))]:
        kill_driver_at(site.start(door), moment, lambda pause, side=in_worker: pause.in_worker == side)
        outcomes.add(site.output.exists())
        if site.output.exists():
            assert site.saved() == saved
            shutil.rmtree(site.output)
        assert all(path.name.startswith(".") for path in site.results.iterdir())
    assert outcomes == {True, False}
    site.check_success(site.start(door))
    assert site.saved() == saved


def test_a_dead_run_is_not_read_as_input_even_with_its_parts_and_marker_written(site):
    run = site.start("rdd")
    for pause in run:
        if pause.phase == "rename" and pause.path.name == "output":
            run.signal(run.pid, SIGKILL)
    assert run.finish() == -SIGKILL
    assert list(site.results.rglob("_SUCCESS"))
    (site.results / "other.txt").write_text("only this\n")
    reader = site.submit("print([sc.textFile(path).collect() for path in ('results', 'results/*')])")
    assert reader.finish() == 0, reader.stderr
    assert reader.stdout == "[['only this'], ['only this']]\n"


@pytest.mark.parametrize("door", DOORS)
def test_everything_is_synced_before_the_output_appears_and_its_name_after(undisturbed, door):
    saved, pauses = undisturbed(door)
    steps = [(pause.phase, pause.path) for pause in pauses]
    *parts, folder = [path for phase, path in steps if phase == "rename" and path.parent.name != "results"]
    appears = steps.index(("rename", folder))
    assert len(parts) == len(saved) - 1
    assert all(("sync", part) in steps[:appears] for part in parts)
    assert steps[appears - 2 : appears + 2] == [
        ("create", folder / "_SUCCESS"),
        ("sync", folder),
        ("rename", folder),
        ("sync", folder.parents[1]),
    ]


def hold_before_publishing(run):
    for pause in run:
        if pause.phase == "rename" and pause.path.name == "output":
            pause.hold()
            return pause
    raise AssertionError(run.stderr)


@every_door(or_only=["streaming", "wordcount"])
def test_of_two_jobs_racing_for_one_output_one_wins_whole(site, door):
    """Both have made their last check that the path is free. The second starts while the first one's files exist."""
    loser = site.start(door)
    last_step = hold_before_publishing(loser)
    site.write(text(100, vocabulary=50))
    winner = site.start(door)
    hold_before_publishing(winner).release()
    assert winner.finish() == 0
    last_step.release()
    assert loser.finish() != 0
    assert "already exists" in loser.stderr and "Traceback" not in loser.stderr
    site.check_success(winner)


@every_door(PROGRAMMED, or_only=["mrjob"])
def test_a_live_run_is_left_alone_by_the_sweep_of_another(site, door):
    live = site.start(door)
    pause = live.until("sync")
    other = site.watch([*THRESHER, "wordcount", site.input, site.results / "other"])
    assert other.finish() == 0, other.stderr
    shutil.rmtree(site.results / "other")
    pause.release()
    site.check_success(live)
    assert len(live.stored()) == len(set(live.stored()))
