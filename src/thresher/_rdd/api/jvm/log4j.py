"""log4j's loggers, as those of Python's `logging` under the name `log4j`.

They have a parent of their own so that a program which silences Java's root logger keeps its Python messages.
"""

import logging
from enum import Enum
from functools import cache, partialmethod

from thresher._rdd.api.jvm.objects import JavaObject


class Level(Enum):
    ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL, OFF = 1, 5, 10, 20, 30, 40, 50, 100

    @classmethod
    def toLevel(cls, name: str) -> "Level":
        return cls.__members__.get(name.upper(), cls.DEBUG)

    def toString(self) -> str:
        return self.name

    __str__ = toString


@cache
def _root() -> logging.Logger:
    """It writes to standard error, as Spark's does, for as long as the program has no handler of its own."""
    handler, logger = logging.StreamHandler(), logging.getLogger("log4j")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%y/%m/%d %H:%M:%S"))
    handler.addFilter(lambda _: not logging.root.handlers)
    logger.addHandler(handler)
    logger.setLevel(logger.level or logging.INFO)
    return logger


class Logger(JavaObject):
    def __init__(self, name: str) -> None:
        self._name, self._logger = name or "root", _root().getChild(name) if name else _root()

    def getName(self) -> str:
        return self._name

    def setLevel(self, level: Level) -> None:
        self._logger.setLevel(level.value)

    def getEffectiveLevel(self) -> Level:
        return next((level for level in Level if level.value >= self._logger.getEffectiveLevel()), Level.OFF)

    def isEnabledFor(self, level: Level) -> bool:
        return self._logger.isEnabledFor(level.value)

    def log(self, level: Level, message: object, *arguments: object) -> None:
        """Each argument takes the place of a `{}`, or else follows the message."""
        pieces = str(message).split("{}", len(arguments))
        fitted = "".join(f"{argument}{piece}" for argument, piece in zip(arguments, pieces[1:], strict=False))
        self._logger.log(level.value, "%s", " ".join([pieces[0] + fitted, *map(str, arguments[len(pieces) - 1 :])]))

    getLevel = getEffectiveLevel
    trace, debug = partialmethod(log, Level.TRACE), partialmethod(log, Level.DEBUG)
    info, warn = partialmethod(log, Level.INFO), partialmethod(log, Level.WARN)
    error, fatal = partialmethod(log, Level.ERROR), partialmethod(log, Level.FATAL)
    isDebugEnabled, isInfoEnabled = partialmethod(isEnabledFor, Level.DEBUG), partialmethod(isEnabledFor, Level.INFO)


def get_logger(name: str = "") -> Logger:
    return Logger(name)
