import words

from thresher import Job


class WordCount(Job):
    reducers = 3

    def mapper(self, offset, line):
        self.increment_counter("seen", "lines")
        for word in words.keys(line):
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        self.increment_counter("seen", "totals")
        yield word, words.total(word, counts)


if __name__ == "__main__":
    WordCount.main()
