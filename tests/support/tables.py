"""Reads a report's table as text, without the code that wrote it."""

import csv


def rows_of(table):
    with table.open() as lines:
        return list(csv.DictReader(lines, delimiter="\t"))
