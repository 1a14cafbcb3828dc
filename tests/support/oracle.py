"""Compares a script's rows with those that DuckDB gives for a query."""

from decimal import Decimal

import duckdb

from tests.reference.thresholds import lowered as lowered
from tests.support.scripts import rows

WAYS = {
    "plain": {},
    "unoptimized": {"optimize": False, "split_size": 200},
    "tiny splits": {"split_size": 60, "without": ["broadcast_joins"]},
    "spilling": {"memory": 1},
}


def _comparable(found):
    def value(each):
        number = isinstance(each, int | float | Decimal) and not isinstance(each, bool)
        return round(float(each), 9) + 0.0 if number else each

    return sorted((tuple(map(value, row)) for row in found), key=repr)


def agree(script, sql, tables, options):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'; SET threads = 1")
        for name, table in tables.items():
            connection.register(name, table.to_arrow())
        expected = connection.sql(sql).pl().rows()
    found = rows(script, inputs=tables, **options)
    assert _comparable(found) == _comparable(expected), script
