"""Which files had their formulas escaped. An apostrophe in front of a formula is taken off only in those.

A part in which that matters has an empty file beside it, `_NAME.escaped` or `_NAME.unescaped`. Thresher 0.1 left no
such mark, so a file with none counts as escaped if it has the name of one of its parts and `_SUCCESS` beside it.
"""

import os
import re

from thresher._core import Column
from thresher._core.tables import unescape_formulas
from thresher._formats.parts import side_folder
from thresher._plan.runtime import Runtime
from thresher._settings import Settings
from thresher._storage import FileSplit
from thresher._storage.commit import SUCCESS_MARKER
from thresher._storage.factory import store_of
from thresher._storage.failures import unreadable

_UNMARKED_PART = re.compile(r"part-\d{5,}\.[ct]sv(\.\w+)?")


def _mark_name(name: str, escaped: bool) -> str:
    return f"_{name}.{'escaped' if escaped else 'unescaped'}"


def mark(part_name: str, escaped: bool, runtime: Runtime) -> None:
    folder, name = os.path.split(os.path.join(side_folder(runtime), part_name))
    os.makedirs(folder, exist_ok=True)
    open(os.path.join(folder, _mark_name(name, escaped)), "wb").close()


def unescaped_header(header: list[str] | None, split: FileSplit, settings: Settings) -> list[str] | None:
    unescaped = unescape_formulas(Column(header or ()))
    return unescaped.tolist() if unescaped and is_escaped(split, settings) else header


def is_escaped(split: FileSplit, settings: Settings) -> bool:
    """It asks the store, so call it only once a cell looks escaped."""
    folder, _, name = split.path.rpartition("/")

    def has(sibling: str) -> bool:
        try:
            return store_of(split.path, settings).entry(f"{folder}/{sibling}") is not None
        except OSError as error:
            raise unreadable(f"{folder}/{sibling}", error) from None

    if not name.startswith("part-") or has(_mark_name(name, False)):
        return False
    return has(_mark_name(name, True)) or (bool(_UNMARKED_PART.fullmatch(name)) and has(SUCCESS_MARKER))
