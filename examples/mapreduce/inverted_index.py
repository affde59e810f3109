"""Lists the documents that hold each term. A document is a line: its name, a tab and its text."""

from thresher import Job


class InvertedIndex(Job):
    def mapper(self, offset, line):
        document, _, text = line.partition("\t")
        for term in set(text.lower().split()):
            yield (term, document), document

    def group_key(self, key):
        # A secondary sort: keys are ordered by term and then document, but the reducer is called once per term.
        return key[0]

    def reducer(self, term, documents):
        yield term, ",".join(documents)


if __name__ == "__main__":
    InvertedIndex.main()
