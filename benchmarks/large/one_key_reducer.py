"""One key with forty million values, streamed through a Job's reducer."""

import tempfile
from pathlib import Path

from thresher import Job

MAPS, VALUES = 8, 40_000_000


class OneKey(Job):
    def mapper(self, offset, line):
        for n in range(int(line), VALUES, MAPS):
            yield "hot", n

    def reducer(self, key, values):
        yield key, sum(values)


with tempfile.TemporaryDirectory() as folder:
    for start in range(MAPS):
        Path(folder, str(start)).write_text(str(start))
    found = OneKey().run(folder).pairs
assert found == [("hot", sum(range(VALUES)))], found
