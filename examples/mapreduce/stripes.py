"""Counts how often two items share a basket, with a key for each item. A basket is a line of comma-separated items.

Compare pairs.py. This sends fewer, larger records through the shuffle, and an item's partners must fit in memory.
"""

from collections import Counter

from thresher import Job


def add_up(stripes):
    total = Counter()
    for stripe in stripes:
        total.update(stripe)
    return dict(total)


class Stripes(Job):
    def mapper(self, offset, basket):
        items = sorted({item.strip() for item in basket.split(",") if item.strip()})
        for place, item in enumerate(items[:-1]):
            yield item, dict.fromkeys(items[place + 1 :], 1)

    def combiner(self, item, stripes):
        yield item, add_up(stripes)

    def reducer(self, item, stripes):
        for partner, count in sorted(add_up(stripes).items()):
            yield (item, partner), count

    def format_pair(self, pair, count):
        return f"{pair[0]}\t{pair[1]}\t{count}"


if __name__ == "__main__":
    Stripes.main()
