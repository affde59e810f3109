"""The files of a task's working folder."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from thresher._compat.mrjob.util import expand_path, file_ext
from thresher.errors import InputError, UsageError


class SideFile(NamedTuple):
    path: str
    unpack: bool = False
    importable: bool = False


class SideFiles:
    """The contents of a task's working folder, by name."""

    def __init__(self) -> None:
        self.named: dict[str, SideFile] = {}

    def add(self, entry: str, *, unpack: bool = False, importable: bool = False) -> str:
        """Takes `PATH` or `PATH#NAME`, and gives the name. Of two files called `a.txt`, the second is `a-1.txt`."""
        path, _, name = entry.rpartition("#") if "#" in entry else (entry, "", "")
        if "://" not in path:
            path = os.path.abspath(expand_path(path) or "")
            if not os.path.exists(path):
                raise InputError(f"{path} is to be shipped with the job, but does not exist")
        file = SideFile(path, unpack, importable)
        if not name:
            base = name = os.path.basename(path)
            extension = file_ext(base)
            number = 0
            while self.named.get(name, file) != file:
                number += 1
                name = f"{base.removesuffix(extension)}-{number}{extension}"
        if self.named.setdefault(name, file) != file:
            raise UsageError(f"{self.named[name].path} and {path} cannot both be shipped as {name}")
        return name

    def add_from_setup(self, commands: Sequence[str]) -> str:
        """One shell script. In the commands, `FILE#NAME`, `ARCHIVE#NAME/` and `FOLDER/#NAME` ship what they name."""

        def ship(match: re.Match[str]) -> str:
            path, name, slash = match.groups()
            is_folder = path.endswith("/")
            name = self.add(f"{path}#{name}", unpack=bool(slash) and not is_folder)
            return f'"$MRJOB_WORKING_FOLDER"/{name}{slash or "/" * is_folder}'

        path_and_name = r"""((?:\w+://)?[^\s:;='"#]*[^\s:;='"#$])#([^\s:;='"/]*)(/?)"""
        return "\n".join(re.sub(path_and_name, ship, command) for command in commands)
