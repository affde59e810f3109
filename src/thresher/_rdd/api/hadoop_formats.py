"""PySpark's methods that name one of Hadoop's input or output formats, for the formats that are built in."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from thresher._formats.files import file_source
from thresher._formats.hadoop import INPUT_FORMATS, sequence, splitting, writables
from thresher._formats.hadoop.text import write_pairs
from thresher._formats.text import every_n_lines, text_source
from thresher._properties import Properties
from thresher._properties.outcomes import refuse_unsupported
from thresher._settings import Settings
from thresher._storage import SPARK
from thresher.errors import UsageError

if TYPE_CHECKING:
    from thresher._rdd.api.inputs import Inputs
    from thresher._rdd.api.output import Output
    from thresher._rdd.api.rdd import RDD
    from thresher._storage.locations import Path, Paths

SEQUENCE_INPUT = "org.apache.hadoop.mapred.SequenceFileInputFormat"
_OUTPUT_FORMATS = ("TextOutputFormat", "SequenceFileOutputFormat")


def _built_in(name: str, known: Collection[str], converters: tuple[str | None, ...]) -> str:
    package, _, short = name.strip().rpartition(".")
    if short not in known or not package.startswith("org.apache.hadoop."):
        raise UsageError(f"the Java class {name} is not supported; Thresher has Hadoop's {', '.join(known)} built in")
    for converter in filter(None, converters):
        raise UsageError(f"the Java class {converter} is not supported as a converter; use map")
    return short


def _settings_with(own: Settings, conf: Mapping[str, object] | None) -> Settings:
    given = Properties({name: str(value) for name, value in (conf or {}).items()})
    refuse_unsupported(given, "any")
    for name, value in given.items():
        if name.startswith(("fs.", "dfs.")) and not name.endswith(".impl") and own.hadoop.get(name) != value:
            raise UsageError(f"{name} cannot be set for one call; use sc._jsc.hadoopConfiguration().set")
    return Settings(own.values, own.hadoop | given)


def read(
    sc: Inputs,
    paths: Paths | None,
    format_class: str,
    converters: tuple[str | None, ...],
    conf: Mapping[str, object] | None,
    wanted: int | None,
) -> RDD[Any]:
    """`wanted` is the old API's number of splits, and None for the new API. With no `paths`, `conf` names them."""
    kind, settings = _built_in(format_class, INPUT_FORMATS, converters), _settings_with(sc._driver.settings, conf)
    hadoop, is_text = settings.hadoop, not kind.startswith("Sequence")
    if not (paths := paths or hadoop.text("mapreduce.input.fileinputformat.inputdir")):
        raise UsageError("no input is named; set mapreduce.input.fileinputformat.inputdir in conf")
    located, dialect = sc._store.qualify_all(paths), SPARK.obeying(hadoop)
    if kind == "NLineInputFormat":
        cut = every_n_lines(settings, hadoop.number("mapreduce.input.lineinputformat.linespermap", 1, 1), dialect)
    elif kind == "CombineTextInputFormat":
        cut = splitting.combining(settings, dialect)
    elif wanted is None:
        cut = splitting.new_api(settings, dialect, is_text=is_text)
    else:
        cut = splitting.old_api(settings, dialect, wanted, is_text=is_text)

    if not is_text:
        reader = sequence.SequenceReader("printed" if "AsText" in kind else "values")
        pairs = sc._rdd(file_source(located, settings, reader, cut, dialect, "sequenceFile"), paths)
        if "AsText" not in kind:
            return pairs
        return pairs.map(lambda pair: (pair[0].decode(errors="replace"), pair[1].decode(errors="replace")))
    keyed = kind == "KeyValueTextInputFormat"
    lines = sc._rdd(text_source(located, settings, dialect=dialect, offsets=not keyed, cut=cut, name=kind), paths)
    if not keyed:
        return lines
    separator = hadoop.get("mapreduce.input.keyvaluelinerecordreader.key.value.separator", "")[:1] or "\t"
    return lines.map(lambda line: line.partition(separator)[::2])


def save(
    rdd: Output[Any],
    path: Path,
    format_class: str,
    classes: tuple[str | None, str | None],
    converters: tuple[str | None, ...],
    conf: Mapping[str, object] | None,
    codec: str | None,
    *,
    new_api: bool,
) -> None:
    kind = _built_in(format_class, _OUTPUT_FORMATS, converters)
    hadoop = _settings_with(rdd.ctx._driver.settings, conf).hadoop
    if is_text := kind == "TextOutputFormat":
        write = partial(write_pairs, hadoop.get("mapreduce.output.textoutputformat.separator", "\t"))
    else:
        first = (None, None) if all(classes) else rdd.first()  # type: ignore[attr-defined]
        if not isinstance(first, tuple | list) or len(first) != 2:
            raise UsageError(f"a SequenceFile holds (key, value) pairs, and the first record is {first!r:.100}")
        key, value = (
            writables.named(name) if name else writables.for_value(side)
            for name, side in zip(classes, first, strict=True)
        )
        write = partial(sequence.write_sequence, sequence.Layout.under(hadoop, key, value, codec))
    naming = {}
    if new_api:
        base = hadoop.text("mapreduce.output.basename", "part").replace("{", "{{").replace("}", "}}")
        naming["part_name"] = base + "-r-{:05d}"
    # A SequenceFile compresses its own blocks, so its codec is not the whole file's.
    rdd._save_as_hadoop(
        path, "error", write, f"save with {kind}", is_text, codec if is_text else None, hadoop, **naming
    )
