"""What a Hadoop job's properties mean to the engine."""

from collections.abc import Mapping

from thresher._properties import Properties
from thresher._settings import Settings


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
    return Settings.for_program({"spark.speculation": "true", **engine_settings(properties)}, is_job=True)
