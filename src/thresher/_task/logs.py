"""Tasks' logging, which follows the driver's levels and goes to the driver's handlers.

It is not a handler on the root logger, as that would turn a task's own `logging.basicConfig` off.
"""

from __future__ import annotations

import logging
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from thresher import _forks
from thresher._plan import runtime
from thresher._task.messages import Logged, LogSettings

_call_handlers = logging.Logger.callHandlers


def _identity(logger: logging.Logger, handler: logging.Handler) -> tuple[str, str, object]:
    """Equal for the handlers that one line of a module makes on the driver and in a worker."""
    target = getattr(handler, "baseFilename", None)
    with suppress(AttributeError, OSError, ValueError):
        target = target or handler.stream.fileno()  # type: ignore[attr-defined]
    return logger.name, type(handler).__name__, target


def _ancestors(logger: logging.Logger) -> Iterator[logging.Logger]:
    while logger.parent:
        yield (logger := logger.parent)


def _names_above(name: str) -> Iterator[str]:
    """A logger's own, and on to the root's. The driver may have loggers among them that the worker lacks."""
    while name:
        yield name
        name = name.rpartition(".")[0]
    yield logging.root.name


def own_settings() -> LogSettings:
    """Called on the driver."""
    root = logging.root
    loggers = [root, *(each for each in list(root.manager.loggerDict.values()) if isinstance(each, logging.Logger))]
    levels = {logger.name: logger.level for logger in loggers if logger.level}
    if root.level == logging.WARNING and not root.handlers:  # nobody has chosen that, so a task may choose
        del levels[root.name]
    elif not root.level:
        levels[root.name] = 1
    handlers = ((each, handler) for each in loggers for handler in each.handlers)
    identities = frozenset(_identity(*pair) for pair in handlers if type(pair[1]) is not logging.NullHandler)
    return LogSettings(levels, root.manager.disable, identities)


def follow(settings: LogSettings, send: Callable[[Logged], None]) -> None:
    """Called in a worker, for each new job."""
    handled_there = {name for name, _, _ in settings.handlers}

    def effective_level(self: logging.Logger) -> int:
        own = {logger.name: logger.level for logger in (self, *_ancestors(self))}
        return next(filter(None, (settings.levels.get(name, own.get(name)) for name in _names_above(self.name))), 0)

    def call_handlers(self: logging.Logger, record: logging.LogRecord) -> None:
        if not (running := runtime.current) or _forks.is_stray():
            _call_handlers(self, record)
            return
        labelled = _labelled(record, f"task {running.partition} of stage {running.stage}")
        is_heard = not handled_there.isdisjoint(_names_above(self.name))
        is_handled = False
        for logger in self, *_ancestors(self):
            for handler in logger.handlers:
                identity = _identity(logger, handler)
                is_console = identity[2] == 2
                if identity not in settings.handlers and not (is_console and is_heard):
                    is_handled = True
                    if record.levelno >= handler.level:
                        handler.handle(labelled if is_console else record)
            if not logger.propagate:
                break
        if is_heard or not is_handled:
            fields = {name: _packed(value) for name, value in vars(labelled).items()}
            send(Logged(running.attempt_id, f"{record.levelname} {labelled.msg}\n", fields))

    logging.Logger.getEffectiveLevel = effective_level  # type: ignore[method-assign]
    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign]
    logging.disable(settings.disabled)  # which also clears each logger's cache of levels


def _labelled(record: logging.LogRecord, task: str) -> logging.LogRecord:
    """A copy that says which task spoke, and holds its arguments and its traceback as text."""
    copy = logging.makeLogRecord(vars(record))
    copy.processName = task
    if not isinstance(record.msg, dict):  # a structured message is for the driver's formatter to take apart
        try:
            message = record.getMessage()
        except Exception:  # logging never fails its caller
            message = f"{record.msg!r} % {record.args!r}"
        copy.msg, copy.args = f"[{task}] {message}", None
    if record.exc_info:
        copy.exc_info, copy.exc_text = None, logging.Formatter().formatException(record.exc_info)
    return copy


def _packed(value: object) -> object:
    """A field given as `extra` may be anything. One that is not plain travels as its pickle and its text."""
    if type(value) in (str, int, float, bool, type(None)):
        return value
    try:
        return pickle.dumps(value), str(value)
    except Exception:
        return b"", str(value)


def replay(fields: Mapping[str, object]) -> None:
    """Hands a task's record to the driver's handlers."""
    record = logging.makeLogRecord({name: _unpacked(value) for name, value in fields.items()})
    try:
        logging.getLogger(record.name).handle(record)
    except Exception as error:  # it is on the driver's own thread, which must go on
        print(f"thresher: a log handler failed: {error!r}", file=sys.stderr)


def _unpacked(value: object) -> object:
    if isinstance(value, tuple):
        with suppress(Exception):
            return pickle.loads(value[0])
        return value[1]
    return value
