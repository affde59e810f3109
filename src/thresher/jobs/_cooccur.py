"""Counting the items that occur together, in the two textbook ways."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Literal, TypeAlias

from thresher._formats.csv.fields import field_splitter, guess_delimiter
from thresher.jobs._pipeline import Counters, Input, Output, Pipeline, one_of

if TYPE_CHECKING:
    from thresher import RDD

Stripe: TypeAlias = dict[str, int]
PairCounts: TypeAlias = "RDD[tuple[tuple[str, str], int]]"

# A basket of this many items makes 50 million pairs.
_LARGEST_BASKET = 10_000


def cooccur(
    input: Input,
    output: Output,
    *,
    method: Literal["pairs", "stripes"] = "pairs",
    include_zeros: bool = False,
    delimiter: str | None = None,
) -> Counters:
    """Writes `item<TAB>item<TAB>count`, in order, for every two items that share a basket. A basket is a line.

    With `include_zeros`, the pairs that never do are listed too. Both methods write the same lines; the counter
    `method_shuffle_bytes` tells how much each shuffled to count them.
    """
    one_of("pairs", "stripes", method=method)
    with Pipeline("cooccur", output) as pipeline:
        lines = pipeline.lines(input)
        split = field_splitter(delimiter or guess_delimiter(pipeline.sample(lines)))
        baskets = lines.map(lambda line: _basket(split(line)))
        counts = _by_pairs(baskets) if method == "pairs" else _by_stripes(baskets)

        counts.cache().count()
        shuffled = pipeline.counters().get("shuffle_write_bytes", 0)

        if include_zeros:
            items = baskets.flatMap(lambda basket: basket).distinct(pipeline.sc.defaultParallelism)
            zeros = items.cartesian(items).filter(lambda pair: pair[0] < pair[1]).map(lambda pair: (pair, 0))
            counts = counts.union(zeros).reduceByKey(operator.add, counts.getNumPartitions())
        rows = counts.sortByKey().map(lambda entry: f"{entry[0][0]}\t{entry[0][1]}\t{entry[1]}")
        return pipeline.save(rows) | {"method_shuffle_bytes": shuffled}


def _basket(fields: list[str]) -> list[str]:
    items = sorted({field.strip() for field in fields} - {""})
    if len(items) > _LARGEST_BASKET:
        raise ValueError(f"a basket has {len(items):,} items, and the limit is {_LARGEST_BASKET:,}")
    return items


def _by_pairs(baskets: RDD[list[str]]) -> PairCounts:
    """A record for each pair: many small records, and a plain sum."""
    pairs = baskets.flatMap(lambda basket: combinations(basket, 2))
    return pairs.map(lambda pair: (pair, 1)).reduceByKey(operator.add)


def _by_stripes(baskets: RDD[list[str]]) -> PairCounts:
    """A record for each item, which counts all its neighbours: fewer and larger records, each held in memory."""
    stripes = baskets.flatMap(_stripes).reduceByKey(_add_stripes)
    return stripes.flatMap(lambda entry: (((entry[0], other), count) for other, count in entry[1].items()))


def _stripes(basket: list[str]) -> Iterator[tuple[str, Stripe]]:
    for position, item in enumerate(basket[:-1]):
        yield item, dict.fromkeys(basket[position + 1 :], 1)


def _add_stripes(total: Stripe, stripe: Stripe) -> Stripe:
    for item, count in stripe.items():
        total[item] = total.get(item, 0) + count
    return total
