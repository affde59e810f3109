"""Counts each word."""

from thresher import Job


class WordCount(Job):
    def mapper(self, offset, line):
        for word in line.split():
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

    # Addition can be done in any grouping, so each map adds up its own counts before the shuffle.
    combiner = reducer


if __name__ == "__main__":
    WordCount.main()
