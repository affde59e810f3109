"""What a run does to its machine: disk space, file modes and ports."""

import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import cases
from support.doors import DOORS, THRESHER, every_door, text

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# Runs a command with a small disk at $1, and lists what is left there in $1.left.
ON_SMALL_DISK = 'disk=$1; mount -t tmpfs -o "$2" small "$disk" || exit; shift 2; "$@"; status=$?; ls -A "$disk" >"$disk.left"; exit $status'  # noqa: E501


@pytest.fixture(scope="module")
def small_disk():
    if subprocess.run([*PRIVATE_MOUNTS, "true"]).returncode:
        pytest.skip("needs user namespaces")
    return lambda folder, limit: [*PRIVATE_MOUNTS, "sh", "-c", ON_SMALL_DISK, "sh", folder, limit]


def check_one_message(site, run, disk, *names):
    message = site.check_failure(run)
    assert "Traceback" not in message
    (line,) = [line for line in message.splitlines() if "No space left on device" in line]
    assert all(str(name) in line for name in names)
    assert disk.with_suffix(".left").read_text() == ""


@pytest.mark.parametrize("door", DOORS)
def test_a_full_scratch_disk_is_one_error_that_names_the_folder_and_the_setting(site, small_disk, door):
    site.write(text(2000, vocabulary=50_000))
    run = site.start(door, under=small_disk(site.scratch, "size=64k"), options=["--skip-bad-records", 10])
    check_one_message(site, run, site.scratch, site.scratch, "spark.local.dir")
    assert not site.skipped()


def test_a_disk_that_fills_during_a_spill(site, small_disk):
    site.write(text(4000, vocabulary=100_000))
    run = site.start("rdd", under=small_disk(site.scratch, "size=4m"), options=["--memory", "256k"])
    pause = run.until("spill")
    with suppress(OSError):
        Path(f"/proc/{pause.pid}/root{pause.path}/ballast").write_bytes(bytes(4 << 20))
    pause.release()
    check_one_message(site, run, site.scratch, site.scratch, "spark.local.dir")


@pytest.mark.parametrize("files", cases([2, 5], range(1, 6)))
@pytest.mark.parametrize("door", ["rdd", "streaming"])
def test_a_scratch_disk_with_room_for_hardly_any_files(site, small_disk, door, files):
    run = site.start(door, under=small_disk(site.scratch, f"nr_inodes={files}"))
    check_one_message(site, run, site.scratch, site.scratch, "spark.local.dir")


@every_door(or_only=["job"])
def test_a_full_output_disk_is_one_error_that_names_the_output(site, small_disk, door):
    run = site.start(door, under=small_disk(site.results, "size=4k"))
    check_one_message(site, run, site.results, site.output)


@pytest.mark.parametrize("redirect", ["<input/0.txt", "input"], ids=["stdin", "stdout"])
def test_a_full_scratch_disk_under_the_standard_streams(site, small_disk, redirect):
    site.write(text(4000))
    streams = f'"$@" grep w - {site.output} {redirect}' if "<" in redirect else '"$@" grep w input -'
    run = site.watch([*small_disk(site.scratch, "size=64k"), "sh", "-c", streams, "sh", *THRESHER])
    check_one_message(site, run, site.scratch, site.scratch, "spark.local.dir")


def test_a_full_history_disk_does_not_fail_the_job(site, small_disk):
    (history := site.root / "history").mkdir()
    site.check_success(site.start("rdd", {"thresher.history.dir": history}, under=small_disk(history, "size=4k")))


@pytest.mark.parametrize("door", DOORS)
def test_scratch_space_is_private_and_no_port_is_open(site, door):
    run = site.start(door, under=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    pause = run.until("fetch")
    assert {stat.S_IMODE(path.stat().st_mode) for path in site.scratch.iterdir()} == {0o700}
    assert len(run.processes()) > 2
    for process in run.processes():
        with suppress(psutil.NoSuchProcess):  # a command that has ended
            assert not process.net_connections("inet")
    pause.release()
    site.check_success(run)


@every_door(or_only=["job", "mrjob"])
def test_scratch_space_goes_where_the_setting_says(site, door):
    run = site.start(door, {"spark.local.dir": site.root / "new/folder"})
    pause = run.until("fetch")
    assert pause.path.is_relative_to(site.root / "new/folder")
    assert not list(site.scratch.iterdir())
    pause.release()
    site.check_success(run)
    assert not list((site.root / "new/folder").iterdir())


@pytest.mark.parametrize("mount", ["-t tmpfs -o mode=700 disk", "--bind elsewhere"])
def test_mrjob_saves_into_an_empty_mount_point(site, small_disk, mount):
    site.output.mkdir()
    (site.root / "elsewhere").mkdir(0o700)
    script = f'mount {mount} "$0" && "$@" && stat -c %a "$0" && cp -a "$0" seen'
    run = site.start("mrjob", under=[*PRIVATE_MOUNTS, "sh", "-c", script, site.output])
    assert (run.finish(), run.stdout) == (0, "700\n"), run.stderr
    (site.root / "seen").replace(site.output)
    site.check_success(run)
