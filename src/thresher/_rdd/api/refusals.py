"""The parts of PySpark that need Spark's JVM. Each is refused by name, with what to use instead."""

from collections.abc import Callable
from typing import NoReturn

from thresher.errors import UsageError

NO_JVM = "there is no JVM behind Thresher. Use the Python methods of SparkContext and RDD, and fsspec for files"
NO_OUTPUT_FORMATS = "Hadoop's output formats are Java classes. For files, use saveAsHadoopFile or saveAsTextFile"


class UnsupportedAttribute(UsageError, AttributeError):
    """Also an AttributeError, so that `hasattr` and a notebook's probing get their usual answer."""


def refusal(name: str, advice: str) -> UnsupportedAttribute:
    return UnsupportedAttribute(f"{name} is not supported: {advice}")


def refused_method(name: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise refusal(name, advice)

    refuse.__doc__ = f"Not supported: {advice}."
    return refuse


def refused_attribute(name: str, advice: str) -> property:
    return property(refused_method(name, advice))
