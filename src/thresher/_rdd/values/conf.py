"""A program's settings, before it has a context."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import overload

from thresher import _settings

# Set by `SparkContext.setSystemProperty`, as they would be in Spark's JVM.
system_properties: dict[str, str] = {}


class SparkConf:
    """Settings by name, all kept as strings. The setters return the SparkConf, so that calls chain.

    With `loadDefaults` it starts from what was given to `thresher submit`.

    >>> SparkConf().setAppName("report").set("spark.default.parallelism", 8).get("spark.default.parallelism")
    '8'
    """

    def __init__(self, loadDefaults: bool = True) -> None:
        self._values: dict[str, str] = {}
        if loadDefaults:
            system = {key: value for key, value in system_properties.items() if key.startswith(("spark.", "thresher."))}
            self._values = {**_settings.command_line_defaults, **system, **_settings.command_line_flags}

    def set(self, key: str, value: object) -> SparkConf:
        """Sets `key` to `str(value)`."""
        self._values[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: object) -> SparkConf:
        """`set`, unless the key has a value."""
        return self if self.contains(key) else self.set(key, value)

    def setAll(self, pairs: Iterable[tuple[str, object]]) -> SparkConf:
        """`set` for each key and value."""
        for key, value in pairs:
            self.set(key, value)
        return self

    def setMaster(self, value: str) -> SparkConf:
        """Where to run: `local[N]` or `ray`, say. The `--master` flag overrides it."""
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> SparkConf:
        """The name shown in the monitor and the history."""
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> SparkConf:
        """Remembered as `spark.home`, and otherwise unused."""
        return self.set("spark.home", value)

    def setExecutorEnv(
        self, key: str | None = None, value: str | None = None, pairs: Iterable[tuple[str, str]] | None = None
    ) -> SparkConf:
        """Sets one environment variable of the workers, or several given as `pairs`."""
        if (key is None) == (pairs is None):
            raise ValueError("setExecutorEnv takes either a key and a value, or pairs")
        return self.setAll((f"{_settings.EXECUTOR_ENV}{k}", v) for k, v in ([(key, value)] if pairs is None else pairs))

    @overload
    def get(self, key: str, defaultValue: None = None) -> str | None: ...
    @overload
    def get(self, key: str, defaultValue: str) -> str: ...
    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        """The key's value, or `defaultValue`."""
        return self._values.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        """Every key and value."""
        return list(self._values.items())

    def contains(self, key: str) -> bool:
        """Whether the key has a value."""
        return key in self._values

    def toDebugString(self) -> str:
        """A `key=value` line for each setting, in order. Secrets are hidden, as in Spark."""
        pattern = self._values.get("spark.redaction.regex", "(?i)secret|password|token|access[.]?key")
        return "\n".join(
            f"{key}={'*********(redacted)' if re.search(pattern, key) or re.search(pattern, value) else value}"
            for key, value in sorted(self._values.items())
        )
