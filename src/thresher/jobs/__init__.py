"""Ready-made jobs. Each is also a command, `thresher NAME`, and its source is an RDD program to learn from.

A job reads `input`, which is a file, a folder, a glob or a list of those, and writes part files to the new folder
`output`, or with `overwrite` replaces that folder. `"-"` stands for standard input or output. It runs on the active
`SparkContext`, or else on one of its own, and returns the engine's counters by name.
"""

from thresher.jobs._cooccur import cooccur
from thresher.jobs._grep import grep
from thresher.jobs._index import index
from thresher.jobs._sort import sort
from thresher.jobs._tables import join, project
from thresher.jobs._words import letters, wordcount

__all__ = ["cooccur", "grep", "index", "join", "letters", "project", "sort", "wordcount"]
