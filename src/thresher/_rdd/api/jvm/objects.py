"""What the stand-ins share."""

from typing import TYPE_CHECKING, NoReturn

from thresher._rdd.api.refusals import NO_JVM, refusal


def unsupported(name: str) -> Exception:
    return refusal(name, NO_JVM)


class JavaObject:
    """The methods that it lacks are refused by name."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise unsupported(f"{type(self).__name__}.{name}".removeprefix("_Static."))

    def toString(self) -> str:
        return str(self)

    def equals(self, other: object) -> bool:
        return self == other
