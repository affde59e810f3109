"""Counting words and letters."""

import operator

from thresher._storage import SPARK
from thresher.jobs._pipeline import Counters, Input, Output, Pipeline, at_least, split_words

# As in Hadoop, a byte that is not UTF-8 becomes U+FFFD.
_WORDS = SPARK._replace(breaks_long_lines=True)


def wordcount(
    input: Input,
    output: Output,
    *,
    maps: int | None = None,
    reduces: int = 1,
    top: int | None = None,
    min_length: int = 1,
    overwrite: bool = False,
) -> Counters:
    """Writes `word<TAB>count` lines: the same part files, byte for byte, as Hadoop's classic word count.

    Words of fewer than `min_length` characters are left out. With `top`, one part holds just that many of the
    commonest words, commonest first. `maps` is a hint.
    """
    at_least(1, maps=maps, reduces=reduces, top=top)
    at_least(0, min_length=min_length)
    with Pipeline("wordcount", output, overwrite) as pipeline:
        words = pipeline.lines(input, maps, _WORDS).flatMap(split_words)
        if min_length > 1:
            words = words.filter(lambda word: len(word) >= min_length)
        counts = pipeline.reduce_as_hadoop(words.map(lambda word: (word, 1)), operator.add, reduces)
        if top:
            counts = pipeline.sc.parallelize(counts.takeOrdered(top, key=lambda pair: (-pair[1], pair[0])), 1)
        return pipeline.save(counts.map(lambda pair: f"{pair[0]}\t{pair[1]}"), part_name="part-r-{:05d}")


def letters(input: Input, output: Output, *, overwrite: bool = False) -> Counters:
    """Writes one number: how many characters are letters, in any script. "The status is not quo" gives 17."""
    with Pipeline("letters", output, overwrite) as pipeline:
        # Words repeat, so each distinct one is looked at only once.
        counts = (
            pipeline.lines(input, dialect=_WORDS)
            .flatMap(split_words)
            .map(lambda word: (word, 1))
            .reduceByKey(operator.add)
        )
        return pipeline.save_one(counts.map(lambda pair: sum(map(str.isalpha, pair[0])) * pair[1]).sum())
