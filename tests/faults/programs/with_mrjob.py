import words
from mrjob.job import MRJob
from mrjob.protocol import TextProtocol


class WordCount(MRJob):
    OUTPUT_PROTOCOL = TextProtocol

    def mapper(self, _, line):
        self.increment_counter("seen", "lines")
        for word in words.keys(line):
            yield word, 1

    def reducer(self, word, counts):
        self.increment_counter("seen", "totals")
        yield word, str(words.total(word, counts))


if __name__ == "__main__":
    WordCount.run()
