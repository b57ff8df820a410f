"""Reads a recorded trace through its public views."""

import sqlite3
from contextlib import closing


class Trace:
    def __init__(self, path, result=None):
        self.path = path
        self.result = result

    def rows(self, query, *values):
        with closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as database:
            return database.execute(query, values).fetchall()

    def column(self, query, *values):
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query, *values):
        (value,) = self.column(query, *values)
        return value

    def notes(self, kind):
        return self.column("select text from notes where kind = ?", kind)

    @property
    def kernels(self):
        return self.value("select count(*) from kernels where not unfinished")

    @property
    def complete(self):
        return bool(self.value("select complete from run"))

    @property
    def stuck(self):
        """The calls that never returned, and the kernels that never ended."""
        return (
            self.column("select name from calls where unfinished"),
            self.column("select name from kernels where unfinished order by correlation"),
        )


def marked_line(source, mark):
    """The number of the line that ends in the comment `site: MARK`."""
    lines = source.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"/* site: {mark} */"))
