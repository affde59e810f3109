"""The exceptions that Thresher raises."""

__all__ = ["InputError", "JobCancelled", "JobFailed", "OutputExistsError", "ThresherError", "UsageError"]


class ThresherError(Exception):
    """A failure whose message says all there is to know. Commands print it without a traceback."""

    def __init__(self, *args: object) -> None:
        from thresher._redaction import hide_secrets

        super().__init__(*(hide_secrets(each) if isinstance(each, str) else each for each in args))


class UsageError(ThresherError, ValueError):
    """An option or setting is wrong, or something unsupported was asked for."""


class InputError(ThresherError):
    """An input is missing, unreadable, damaged or past a limit."""


class OutputExistsError(ThresherError):
    """The output path is taken. It has been left untouched."""


class JobFailed(ThresherError):
    """A task failed for good. The message holds the traceback of the user's code, if that was the cause.

    That exception is then its `__cause__`. Each attribute is None where it is not known.
    """

    record: object = None  # what the failing function was given
    file: str | None = None  # the input that the task was reading
    position: int | None = None  # the byte of that file at which the record's line starts


class JobCancelled(JobFailed):
    """The job was cancelled before it finished."""
