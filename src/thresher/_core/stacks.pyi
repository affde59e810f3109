"""Reading one thread's Python stack from another."""

from types import CodeType

class ThreadStack:
    """Of the thread that makes it, which has to outlive it."""

    def frames(self, most: int, /) -> list[tuple[CodeType, int, int]]:
        """Innermost first: each frame's code, line and bytecode offset. The line is -1 if there is none."""
