"""Keeps some columns of comma-separated rows, without duplicates: the projection of relational algebra."""

import csv
import io

from thresher import Job


class Projection(Job):
    def __init__(self, columns):
        self.columns = columns

    @classmethod
    def add_arguments(cls, parser):
        parser.add_argument(
            "--column", dest="columns", type=int, action="append", required=True, help="from 1; repeat it"
        )

    def mapper(self, offset, line):
        if row := next(csv.reader([line])):
            yield tuple(row[column - 1] for column in self.columns), None

    def reducer(self, row, duplicates):
        yield row, None

    combiner = reducer

    def format_pair(self, row, nothing):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(row)
        return line.getvalue()


if __name__ == "__main__":
    Projection.main()
