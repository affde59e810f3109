"""Counts how often two items share a basket, with a key for each pair. A basket is a line of comma-separated items.

Compare stripes.py. This sends many small records through the shuffle, and needs next to no memory.
"""

from itertools import combinations

from thresher import Job


class Pairs(Job):
    def mapper(self, offset, basket):
        items = sorted({item.strip() for item in basket.split(",") if item.strip()})
        for pair in combinations(items, 2):
            yield pair, 1

    def reducer(self, pair, counts):
        yield pair, sum(counts)

    combiner = reducer

    def format_pair(self, pair, count):
        return f"{pair[0]}\t{pair[1]}\t{count}"


if __name__ == "__main__":
    Pairs.main()
