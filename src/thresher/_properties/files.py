"""Hadoop's XML configuration files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from thresher._properties.hadoop import Properties
from thresher._properties.names import canonical
from thresher.errors import UsageError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_SITE_FILES = ("core-site.xml", "mapred-site.xml", "hdfs-site.xml")


def site_files() -> list[str]:
    """The files of the Hadoop installation that the environment names, if it names one."""
    home = os.environ.get("HADOOP_HOME")
    folder = os.environ.get("HADOOP_CONF_DIR") or (home and os.path.join(home, "etc", "hadoop"))
    return [path for name in _SITE_FILES if folder and os.path.exists(path := os.path.join(folder, name))]


def site_job_properties() -> Properties:
    """What those files say of jobs, as opposed to file systems and servers."""
    jobs = ("mapred.", "mapreduce.", "stream.", "textinputformat.")
    return Properties({name: value for name, value in read_files(site_files()).items() if name.startswith(jobs)})


def read_files(paths: Iterable[str]) -> Properties:
    """A later value replaces an earlier one that is not `final`. References are left for `Properties.expand`."""
    properties = Properties({})
    final: set[str] = set()
    for path in paths:
        for entry in _entries_in_file(path, ()):
            fields = entry.attrib | {_tag(child): child.text for child in entry if child.text}
            name = canonical(fields.get("name", "").strip())
            if name and name not in final and "value" in fields:
                properties[name] = fields["value"]
            if fields.get("final") == "true":
                final.add(name)
    return properties


def _entries_in_file(path: str, including: tuple[str, ...]) -> Iterator[Element]:
    from xml.etree import ElementTree

    if os.path.realpath(path) in map(os.path.realpath, including):
        raise UsageError(f"the configuration file {path} includes itself")
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError, ValueError) as error:
        raise UsageError(f"cannot read the configuration file {path}: {error}") from None
    return _entries(root, (*including, path))


def _entries(element: Element, files: tuple[str, ...]) -> Iterator[Element]:
    """The properties at or below `element`, which is in the last of `files`."""
    if _tag(element) == "property":
        yield element
        return
    if _tag(element) == "include":
        target = os.path.join(os.path.dirname(files[-1]), element.get("href", "").removeprefix("file:"))
        if os.path.exists(target) or "fallback" not in map(_tag, element):
            yield from _entries_in_file(target, files)
            return
    for child in element:
        yield from _entries(child, files)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
