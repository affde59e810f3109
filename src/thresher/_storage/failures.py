"""The ways in which reading an input fails."""

from thresher._redaction import redact
from thresher.errors import InputError


class MissingInput(InputError):
    """What `ignoreMissingFiles` passes over."""


class DamagedInput(InputError):
    """What `ignoreCorruptFiles` passes over: bytes that were read as they are stored, and make no sense."""


def unreadable(location: str, error: OSError) -> InputError:
    kind = MissingInput if isinstance(error, FileNotFoundError) else InputError
    return kind(f"cannot read {redact(location)}: {redact(error.strerror or str(error))}")
