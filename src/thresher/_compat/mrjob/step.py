"""The steps that a job is made of."""

from collections.abc import Callable, Iterator
from typing import Any

from thresher._compat.mrjob.util import cmd_line
from thresher.errors import JobFailed, UsageError

# Placeholders in the arguments of a Spark script.
INPUT = "<input>"
OUTPUT = "<output>"
GENERIC_ARGS = "<generic args>"

PHASES = ("mapper", "combiner", "reducer")
_SUFFIXES = ("", "_init", "_final", "_cmd", "_pre_filter")
# The keywords of `MRStep` that are also methods of `MRJob`.
PARTS = (*(phase + suffix for phase in PHASES for suffix in _SUFFIXES), "mapper_raw")


class StepFailedException(JobFailed):
    def __init__(
        self,
        reason: str | None = None,
        step_num: int | None = None,
        num_steps: int | None = None,
        step_desc: str | None = None,
        last_step_num: int | None = None,
    ) -> None:
        self.reason, self.step_num, self.num_steps = reason, step_num, num_steps
        self.step_desc, self.last_step_num = step_desc, last_step_num
        which = "Step" if step_num is None else f"Step {step_num + 1}" + (f" of {num_steps}" if num_steps else "")
        super().__init__(f"{step_desc or which} failed" + (f": {reason}" if reason else ""))


def _same_pair(key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    yield key, value


def _same_pairs(key: Any, values: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    for value in values:
        yield key, value


class MRStep:
    """A mapper, a combiner and a reducer, each optional. `step["mapper_init"]` and so on give the parts."""

    def __init__(self, **kwargs: Any) -> None:
        if unknown := kwargs.keys() - {*PARTS, "jobconf"}:
            raise TypeError(f"MRStep() got an unexpected keyword argument {min(unknown)!r}")
        if kwargs.keys() <= {"jobconf"}:
            raise ValueError("a step needs a mapper, a combiner or a reducer")
        self._parts = {name: part for name, part in kwargs.items() if part}
        self.has_explicit_mapper, self.has_explicit_combiner, self.has_explicit_reducer = map(self._has, PHASES)
        clashes = [(f"{phase}_cmd", other) for phase in PHASES for other in PARTS if other.startswith(phase)]
        for one, other in [*clashes, ("mapper_raw", "mapper"), ("mapper_raw", "mapper_pre_filter")]:
            if one != other and one in self._parts and other in self._parts:
                raise ValueError(f"a step cannot have both {one} and {other}")

    def _has(self, phase: str) -> bool:
        return any(name.startswith(phase) for name in self._parts)

    def __getitem__(self, name: str) -> Any:
        if name in self._parts:
            return self._parts[name]
        if name == "mapper":
            return _same_pair
        if name in PHASES and self._has(name):
            return _same_pairs
        if name not in (*PARTS, "jobconf"):
            raise KeyError(name)
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MRStep) and self._parts == other._parts

    def __repr__(self) -> str:
        return f"MRStep({', '.join(f'{name}={part!r}' for name, part in self._parts.items())})"

    def description(self, step_num: int = 0) -> dict[str, Any]:
        """Which phases run, and whether each is a `script` (the job's Python code) or a `command`."""
        described: dict[str, Any] = {"type": "streaming"}
        for phase in PHASES:
            if self._has(phase) or (phase == "mapper" and (step_num == 0 or self._has("combiner"))):
                described[phase] = self._describe(phase)
        if self["mapper_raw"]:
            described["input_manifest"] = True
        if self["jobconf"]:
            described["jobconf"] = self["jobconf"]
        return described

    def _describe(self, phase: str) -> dict[str, str]:
        def as_text(command: str | list[str]) -> str:
            return command if isinstance(command, str) else cmd_line(command)

        if command := self[f"{phase}_cmd"]:
            return {"type": "command", "command": as_text(command)}
        if pre_filter := self[f"{phase}_pre_filter"]:
            return {"type": "script", "pre_filter": as_text(pre_filter)}
        return {"type": "script"}


class SparkStep:
    """Calls `spark(input_path, output_path)`, which runs an RDD program."""

    def __init__(
        self, spark: Callable[[str, str], None], *, spark_args: Any = None, jobconf: dict[str, Any] | None = None
    ) -> None:
        self.spark, self.spark_args, self.jobconf = spark, spark_args or [], jobconf or {}

    def description(self, step_num: int = 0) -> dict[str, Any]:
        return {"type": "spark", "spark_args": self.spark_args, "jobconf": self.jobconf}


class SparkScriptStep:
    """Runs an RDD script. `INPUT` and `OUTPUT` among its `args` stand for the step's paths."""

    def __init__(
        self, script: str, *, args: Any = None, spark_args: Any = None, jobconf: dict[str, Any] | None = None
    ) -> None:
        self.script, self.args, self.spark_args, self.jobconf = script, args or [], spark_args or [], jobconf or {}

    def description(self, step_num: int = 0) -> dict[str, Any]:
        return {"type": "spark_script", **vars(self)}


class JarStep:
    """Refused, since it needs a JVM."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UsageError(f"{type(self).__name__} is not supported: it needs a JVM")


class SparkJarStep(JarStep):
    """Refused, since it needs a JVM."""
