"""Hadoop's `Configuration`, over a context's settings."""

from thresher._properties import Properties, aliases, canonical
from thresher._properties.outcomes import refuse_unsupported
from thresher._rdd.api.jvm.objects import JavaObject
from thresher._settings import HADOOP_PREFIX, Settings


class Configuration(JavaObject):
    """A change applies to the RDDs and jobs that come after it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def get(self, name: str, default: str | None = None) -> str | None:
        return self._settings.hadoop.get(name := canonical(name), "file:///" if name == "fs.defaultFS" else default)

    def getInt(self, name: str, default: int) -> int:
        return int((self.get(name) or "").strip() or default)

    def getBoolean(self, name: str, default: bool) -> bool:
        return self._settings.hadoop.flag(canonical(name), default)

    def set(self, name: str, value: object) -> None:
        if value is None:
            raise ValueError(f"the value of {name} must not be None")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        refuse_unsupported(given := Properties({name: text}), "any")
        self._settings.values = self._settings.values | {HADOOP_PREFIX + canonical(name): text}
        self._settings.hadoop |= given
        self._settings.hadoop.expand()

    def setIfUnset(self, name: str, value: object) -> None:
        if self.get(name) is None:
            self.set(name, value)

    def unset(self, name: str) -> None:
        names = {prefix + alias for prefix in ("", HADOOP_PREFIX) for alias in aliases(name)}
        self._settings.values = {key: value for key, value in self._settings.values.items() if key not in names}
        self._settings.hadoop.pop(canonical(name), None)

    getLong = getInt
    setBoolean = setInt = setLong = set
