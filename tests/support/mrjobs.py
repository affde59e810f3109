"""Running the jobs of `mrjob_compat/scripts/cases.py`."""

import os
import subprocess

from support import PEERS_PYTHON, ROOT, thresher

CASES = ROOT / "tests" / "mrjob_compat" / "scripts" / "cases.py"
FRUIT = b"apple pear apple\nfig\tplum\npear watermelon\n\napple\n"


def ours(case, *arguments, engine=(), script=CASES, **options):
    options = {"env": {**os.environ, "CASE": case}, "text": False, "input": b"", **options}
    return thresher("submit", *engine, script, "--no-conf", "--num-cores", "2", *arguments, **options)


def theirs(case, *arguments, script=CASES):
    """Real mrjob's run, which must succeed."""
    command = [PEERS_PYTHON, script, "--no-conf", "--num-cores", "2", *arguments]
    env = {**os.environ, "CASE": case, "PYTHONHASHSEED": "0"}  # Thresher's seed, as some jobs walk sets
    done = subprocess.run(command, env=env, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done


def parts(folder):
    """The part files' bytes, in name order."""
    return b"".join(path.read_bytes() for path in sorted(folder.glob("part-*")))
