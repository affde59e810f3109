"""What an attempt tells the driver besides its result."""

from collections import Counter
from typing import Any

from thresher._records.progress import InputProgress


class Report:
    """Counters and notes of one attempt. Only the attempt that wins is counted.

    Engine counters, by name: input_records, input_bytes, output_records, output_bytes, shuffle_write_records,
    shuffle_write_bytes, shuffle_read_records, shuffle_read_bytes, cache_write_bytes, cache_read_bytes,
    spilled_records, spilled_bytes, lifted_records and replayed_records.

    Notes are JSON objects with a `kind`:
    - warning (topic, text): the driver shows the first of each topic;
    - spill (needed): a budget, in bytes, under which this would not have spilled;
    - hot_keys (keys): the commonest keys that a reducer read, as [repr, share] pairs;
    - not_lifted (function, site, reason);
    - unsplittable (path, size).
    """

    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.user_counters: Counter[tuple[str, str]] = Counter()
        self.notes: list[dict[str, Any]] = []
        self.status = ""
        self.progress = InputProgress(self.counters)
        self.side_files: list[tuple[str, Any]] = []  # the name and receipt of each that it adds to the output

    def note(self, kind: str, **fields: Any) -> None:
        self.notes.append({"kind": kind, **fields})
