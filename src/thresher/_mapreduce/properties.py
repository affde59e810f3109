"""Hadoop's job properties: their old names, and what they mean to the engine."""

import os
import re
from collections.abc import Mapping

from thresher._settings import Settings
from thresher.errors import UsageError

_OLD_NAMES = {
    "mapreduce.job.reduces": ["mapred.reduce.tasks"],
    "mapreduce.job.maps": ["mapred.map.tasks"],
    "mapreduce.job.name": ["mapred.job.name"],
    "mapreduce.job.id": ["mapred.job.id"],
    "mapreduce.job.queuename": ["mapred.job.queue.name"],
    "mapreduce.job.priority": ["mapred.job.priority"],
    "mapreduce.job.user.name": ["user.name"],
    "mapreduce.job.local.dir": ["job.local.dir"],
    "mapreduce.job.working.dir": ["mapred.working.dir"],
    "mapreduce.job.cache.files": ["mapred.cache.files"],
    "mapreduce.job.cache.archives": ["mapred.cache.archives"],
    "mapreduce.job.cache.local.files": ["mapred.cache.localFiles"],
    "mapreduce.job.cache.local.archives": ["mapred.cache.localArchives"],
    "mapreduce.job.output.key.comparator.class": ["mapred.output.key.comparator.class"],
    "mapreduce.job.output.group.comparator.class": ["mapred.output.value.groupfn.class"],
    "mapreduce.map.output.key.field.separator": ["map.output.key.field.separator"],
    "mapreduce.partition.keypartitioner.options": ["mapred.text.key.partitioner.options"],
    "mapreduce.partition.keycomparator.options": ["mapred.text.key.comparator.options"],
    "mapreduce.fieldsel.data.field.separator": ["mapred.data.field.separator"],
    "mapreduce.fieldsel.map.output.key.value.fields.spec": ["map.output.key.value.fields.spec"],
    "mapreduce.fieldsel.reduce.output.key.value.fields.spec": ["reduce.output.key.value.fields.spec"],
    "mapreduce.output.textoutputformat.separator": ["mapred.textoutputformat.separator"],
    "mapreduce.output.fileoutputformat.outputdir": ["mapred.output.dir"],
    "mapreduce.output.fileoutputformat.compress": ["mapred.output.compress"],
    "mapreduce.output.fileoutputformat.compress.codec": ["mapred.output.compression.codec"],
    "mapreduce.input.fileinputformat.inputdir": ["mapred.input.dir"],
    "mapreduce.input.fileinputformat.input.dir.recursive": ["mapred.input.dir.recursive"],
    "mapreduce.input.fileinputformat.split.minsize": ["mapred.min.split.size"],
    "mapreduce.input.fileinputformat.split.maxsize": ["mapred.max.split.size"],
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator": ["key.value.separator.in.input.line"],
    "mapreduce.input.lineinputformat.linespermap": ["mapred.line.input.format.linespermap"],
    "mapreduce.input.linerecordreader.line.maxlength": ["mapred.linerecordreader.maxlength"],
    "mapreduce.map.maxattempts": ["mapred.map.max.attempts"],
    "mapreduce.reduce.maxattempts": ["mapred.reduce.max.attempts"],
    "mapreduce.map.speculative": ["mapred.map.tasks.speculative.execution"],
    "mapreduce.reduce.speculative": ["mapred.reduce.tasks.speculative.execution"],
    "mapreduce.map.failures.maxpercent": ["mapred.max.map.failures.percent"],
    "mapreduce.reduce.failures.maxpercent": ["mapred.max.reduce.failures.percent"],
    "mapreduce.map.skip.maxrecords": ["mapred.skip.map.max.skip.records"],
    "mapreduce.reduce.skip.maxgroups": ["mapred.skip.reduce.max.skip.groups"],
    "mapreduce.map.output.compress": ["mapred.compress.map.output"],
    "mapreduce.map.input.file": ["map.input.file"],
    "mapreduce.map.input.start": ["map.input.start"],
    "mapreduce.map.input.length": ["map.input.length"],
    "mapreduce.task.timeout": ["mapred.task.timeout"],
    "mapreduce.task.io.sort.mb": ["io.sort.mb"],
    "mapreduce.task.partition": ["mapred.task.partition"],
    "mapreduce.task.ismap": ["mapred.task.is.map"],
    "mapreduce.task.attempt.id": ["mapred.task.id"],
    "mapreduce.task.id": ["mapred.tip.id"],
    "mapreduce.task.output.dir": ["mapred.work.output.dir"],
}
_MOST_REFERENCES = 20  # in one value, as in Hadoop
_CURRENT_NAMES = {old: name for name, olds in _OLD_NAMES.items() for old in olds}


def canonical(name: str) -> str:
    """A property's current name."""
    return _CURRENT_NAMES.get(name, name)


def aliases(name: str) -> list[str]:
    """All of a property's names, the current one first."""
    return [canonical(name), *_OLD_NAMES.get(canonical(name), ())]


class Properties(dict[str, str]):
    """Properties by their current names. A value that makes no sense is an error that names the property."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__((canonical(name), value) for name, value in given.items())

    def expand(self) -> None:
        """Fills in `${name}`, `${env.NAME}` and `${env.NAME:-default}`. Like Hadoop, it stops at an unknown one."""
        self.update({name: self._expanded(name) for name in self})

    def _expanded(self, name: str) -> str:
        text = self[name]
        for _ in range(_MOST_REFERENCES + 1):
            if not (match := re.search(r"\$\{(?:env\.(\w+)(?::?-([^}$ ]*))?|([^}$ ]+))\}", text)):
                return text
            value = os.environ.get(match[1]) or match[2] if match[1] else self.get(canonical(match[3]))
            if value is None or match[0] in value:
                return text
            text = text[: match.start()] + value + text[match.end() :]
        raise UsageError(f"{name} has more than {_MOST_REFERENCES} references to fill in; do they form a cycle?")

    def number(self, name: str, default: int, least: int = 0) -> int:
        text = self.get(name, str(default)).strip()
        if not text.isdecimal() or int(text) < least:
            raise UsageError(f"bad value {text!r} for {name}: expected a whole number, {least} or more")
        return int(text)

    def flag(self, name: str, default: bool) -> bool:
        text = self.get(name, str(default)).strip()
        if text.lower() not in ("true", "false"):
            raise UsageError(f"bad value {text!r} for {name}: expected true or false")
        return text.lower() == "true"

    def separator(self, name: str, *, may_be_empty: bool = False) -> bytes:
        text = self.get(name, "\t")
        if not text and not may_be_empty:
            raise UsageError(f"{name} must not be empty")
        return text.encode(errors="surrogateescape")


def engine_settings(given: Mapping[str, str]) -> dict[str, str]:
    """`given`, with the engine's settings for whichever of Hadoop's it holds.

    The engine has one setting for maps and reducers alike: the larger number of attempts, and backups only if
    neither kind forbids them.
    """
    properties = Properties(given)
    settings = {}
    if names := properties.keys() & {"mapreduce.map.maxattempts", "mapreduce.reduce.maxattempts"}:
        settings["spark.task.maxFailures"] = str(max(properties.number(name, 1, least=1) for name in names))
    if names := properties.keys() & {"mapreduce.map.speculative", "mapreduce.reduce.speculative"}:
        settings["spark.speculation"] = str(all(properties.flag(name, True) for name in names)).lower()
    if "mapreduce.job.name" in properties:
        settings["spark.app.name"] = properties["mapreduce.job.name"]
    return {**settings, **given}


def job_settings(properties: Mapping[str, str]) -> Settings:
    """Settings for a Job or a Streaming job. As in Hadoop, stragglers get backups unless that is turned off."""
    return Settings.for_program({"spark.speculation": "true", **engine_settings(properties)})
