"""`runner.fs`. Reading works wherever Thresher reads; changes are for local paths."""

import glob
import hashlib
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from thresher._settings import Settings
from thresher._storage import MRJOB, InputFile, is_local, list_files, locate, open_input, redact
from thresher.errors import InputError, UsageError

_CHUNK_BYTES = 256 << 10


class Filesystem:
    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings.for_program()

    def _files(self, path_glob: str) -> list[InputFile]:
        try:
            return list_files(path_glob, self._settings, MRJOB)
        except InputError:
            if is_local(locate(path_glob)) and not self.exists(path_glob):
                return []
            raise

    def ls(self, path_glob: str) -> Iterator[str]:
        """Every file that matches, or lies at any depth in a folder that does."""
        return (file.path for file in self._files(path_glob))

    def du(self, path_glob: str) -> int:
        return sum(file.size for file in self._files(path_glob))

    def cat(self, path_glob: str) -> Iterator[bytes]:
        """The files' bytes, unpacked, with an empty chunk between one file and the next."""
        for number, file in enumerate(list_files(path_glob, self._settings, MRJOB)):
            if number:
                yield b""
            with open_input(file.path, self._settings, MRJOB) as stream:
                yield from iter(partial(stream.read, _CHUNK_BYTES), b"")

    def md5sum(self, path: str) -> str:
        with open_input(path, self._settings, unpack=False) as stream:
            return hashlib.file_digest(stream, "md5").hexdigest()

    def join(self, path: str, *paths: str) -> str:
        return os.path.join(path, *paths)

    def exists(self, path_glob: str) -> bool:
        return bool(_matches(path_glob))

    def mkdir(self, path: str) -> None:
        os.makedirs(_local(path), exist_ok=True)

    def put(self, src: str, path: str) -> None:
        shutil.copyfile(src, _local(path))

    def touchz(self, path: str) -> None:
        file = Path(_local(path))
        if file.exists() and file.stat().st_size:
            raise FileExistsError(f"{path} exists and is not empty")
        file.touch()

    def rm(self, path_glob: str) -> None:
        for path in _matches(path_glob):
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            else:
                os.remove(path)


def _local(path: str) -> str:
    if not is_local(location := locate(path)):
        raise UsageError(f"runner.fs can only list and read {redact(location)}, as it is not a local path")
    return location


def _matches(path_glob: str) -> list[str]:
    path = _local(path_glob)
    return [path] if os.path.lexists(path) else glob.glob(path)
