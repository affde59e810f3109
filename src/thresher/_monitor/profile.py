"""Adding up the samples of where tasks' time went: by activity, by function, and as a flame graph."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from thresher._events import Frame
from thresher._monitor.model import StageState


@dataclass
class FunctionTime:
    """A function that the engine called, with all that it called in turn."""

    name: str
    site: str  # file:line of its definition
    seconds: float = 0.0
    waiting: float = 0.0
    lines: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # the user's innermost
    stages: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def slowest_line(self) -> str:
        return max(self.lines, key=self.lines.__getitem__, default="")


def by_activity(stages: Iterable[StageState]) -> dict[str, float]:
    """Seconds, the most first. Waiting counts as an activity here, whatever it was for."""
    total: Counter[str] = Counter()
    for stage in stages:
        for (activity, _, waiting), seconds in stage.samples.items():
            total.update({"waiting" if waiting else activity: seconds})
    return dict(total.most_common())


def by_function(stages: Iterable[StageState]) -> list[FunctionTime]:
    """The slowest first."""
    found: dict[tuple[str, str], FunctionTime] = {}
    for stage in stages:
        for (_, frames, waiting), seconds in stage.samples.items():
            if frames:
                key = _name(frames[0]), _definition(frames[0])
                function = found.setdefault(key, FunctionTime(*key))
                function.seconds += seconds
                function.waiting += seconds * waiting
                function.stages[stage.id] += seconds
                if lines := [f"{file}:{line}" for _, file, _, line in frames if line]:
                    function.lines[lines[-1]] += seconds
    return sorted(found.values(), key=lambda each: -each.seconds)


def flame_graph(stage: StageState) -> list[dict[str, Any]]:
    """A tree of activities, then functions and their lines in turn, and last any waiting."""
    root: dict[str, Any] = {"children": {}}
    for (activity, frames, waiting), seconds in stage.samples.items():
        path: list[tuple[str, str, str]] = [("activity", activity, "")]
        for frame in frames:
            _, file, _, line = frame
            path.append(("function" if line else "library", _name(frame), _definition(frame)))
            path += [("line", f"line {line}", f"{file}:{line}")] * bool(line)
        node = root
        for kind, name, site in path + [("activity", "waiting", "")] * waiting:
            new = {"kind": kind, "name": name, "site": site, "seconds": 0.0, "children": {}}
            node = node["children"].setdefault((name, site), new)
            node["seconds"] += seconds
    return _children(root)


def _children(node: dict[str, Any]) -> list[dict[str, Any]]:
    ordered = sorted(node["children"].values(), key=lambda child: -child["seconds"])
    return [{**child, "children": _children(child)} for child in ordered]


def _name(frame: Frame) -> str:
    """`Words.mapper` or `<lambda>`. A comprehension goes by the name of the function that holds it too."""
    *outer, name = frame[0].split(".<locals>.")
    return f"{outer[-1]}.{name}" if outer and name.endswith(("comp>", "<genexpr>")) else name


def _definition(frame: Frame) -> str:
    return f"{frame[1]}:{frame[2]}"
