"""Thresher writes what Hadoop wrote, as kept in hadoop_outcomes.json, and the oracle confirms that file.

With THRESHER_RECORD=1 the oracle test adds the cases that the file lacks.
"""

import json
import os
import random
from pathlib import Path

import pytest
from support import cases, hadoop, thresher
from support.streaming_cases import CASES, arguments, outcome, write_files

HERE = Path(__file__).parent
RECORDED = HERE / "hadoop_outcomes.json"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("streaming"))
    return folder


@pytest.mark.oracle
def test_real_hadoop_gives_the_recorded_outcomes(tmp_path):
    write_files(tmp_path)
    recorded = json.loads(RECORDED.read_text())
    if recording := os.environ.get("THRESHER_RECORD"):
        names = [name for name in CASES if name not in recorded]
    else:
        names = random.Random(0).sample(sorted(CASES), cases(20, len(CASES)))
    outputs = {name: tmp_path / "out" / str(number) for number, name in enumerate(names)}
    jobs = "\n".join("\0".join(arguments(name, output)) for name, output in outputs.items())
    printed = hadoop.java(HERE / "RunStreaming.java", cwd=tmp_path, input=jobs.encode()).splitlines()
    statuses = [int(line.split()[1]) for line in printed if line.startswith(b"status ")]
    outcomes = {name: outcome(status, outputs[name]) for name, status in zip(names, statuses, strict=True)}
    if recording:
        rows = ",\n".join(f"{json.dumps(name)}: {json.dumps((recorded | outcomes)[name])}" for name in CASES)
        RECORDED.write_text(f"{{\n{rows}\n}}\n")
        pytest.skip(f"recorded {len(names)} cases")
    assert outcomes == {name: recorded[name] for name in names}


@pytest.mark.parametrize("name", CASES)
def test_thresher_gives_the_recorded_outcome(name, folder):
    output = folder / "out" / name
    done = thresher("streaming", *arguments(name, output), cwd=folder)
    assert outcome(done.returncode, output) == json.loads(RECORDED.read_text())[name], done.stderr
    assert output.exists() == (done.returncode == 0 or name == "output exists")
