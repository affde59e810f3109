"""Files of the current folder that a command names. As in local Hadoop, they need no shipping.

Tasks run side by side, so each gets its own copy of any that it might write to.
"""

import os
import re
import shutil

# An interpreter looks for a script's modules beside the file that a link leads to, so scripts are not copied.
_SCRIPTS = (".awk", ".jar", ".js", ".lua", ".mjs", ".php", ".pl", ".py", ".pyz", ".R", ".r", ".rb", ".sh")
_BETWEEN_WORDS = r"""\s'"|;&<>()="""


def _inside(words: set[str]) -> set[str]:
    paths = {os.path.normpath(word) for word in words if word}
    return {path for path in paths if path.split(os.sep)[0] not in ("", os.curdir, os.pardir)}


def written_paths(argv: list[str]) -> set[str]:
    """The relative paths that a shell command redirects output to."""
    target = rf""">\|?\s*['"]?([^{_BETWEEN_WORDS}]+)"""
    return _inside({path for argument in argv for path in re.findall(target, argument)})


def named_files(argv: list[str]) -> set[str]:
    """The relative paths of files that exist, other than those that are only redirected to."""
    separators = rf""">\s*\S+|[{_BETWEEN_WORDS}]"""
    words = {word for argument in argv for word in (argument, *re.split(separators, argument))}
    return _inside(set(filter(os.path.isfile, words)))


def is_program(path: str) -> bool:
    return path.endswith(_SCRIPTS) or os.access(path, os.X_OK)


def make_private(folder: str, path: str, *, copy: bool) -> None:
    """Ends the sharing of a path in a folder of links. It becomes a copy, or else absent."""
    *parents, name = path.split(os.sep)
    for parent in parents:
        if not os.path.isdir(folder := os.path.join(folder, parent)):
            return
        if os.path.islink(folder):
            shared = os.path.realpath(folder)
            os.unlink(folder)
            os.mkdir(folder)
            for entry in os.listdir(shared):
                os.symlink(os.path.join(shared, entry), os.path.join(folder, entry))
    if os.path.islink(link := os.path.join(folder, name)) and os.path.isfile(shared := os.path.realpath(link)):
        os.unlink(link)
        if copy:
            shutil.copyfile(shared, link)
