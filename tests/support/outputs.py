"""Writes an output as a run would: claim, a part for each frame, publish and release."""

import datetime as dt
import tempfile
from decimal import Decimal as D

import polars as pl

from mrflow.runtime.core import types as t
from mrflow.runtime.io.storers import open_output

_POINT = t.Tuple.of([("x", t.LONG), ("label", t.STRING)])
_NOON = dt.datetime(2024, 2, 29, 12, 30, 1, 123456, dt.UTC)

# For each type, values at its edges.
SAMPLES = {
    "boolean": (t.BOOLEAN, [True, False, None, True]),
    "long": (t.LONG, [-(2**63), 0, None, 2**63 - 1]),
    "huge": (t.BIGINTEGER, [10**37, -1, None, 0]),
    "double": (t.DOUBLE, [0.1, -1.5e300, None, 5e-324]),
    "money": (t.Decimal(20, 2), [D("123456789012345678.90"), D("-0.05"), None, D("0.00")]),
    "string": (t.STRING, ['a,"b"\r\n\té😀', "", None, " NA "]),
    "bytes": (t.BYTES, [b"\x00\xff\n", b"a", None, b"abc"]),
    "date": (t.DATE, [dt.date(1, 1, 1), dt.date(2024, 2, 29), None, dt.date(9999, 12, 31)]),
    "time": (t.DATETIME, [_NOON, _NOON.replace(year=1960, microsecond=0), None, _NOON]),
    "json": (t.JSON, ['{"a":[1,"1",1.50]}', '"1"', None, "1"]),
    "tuple": (
        _POINT,
        [{"x": 1, "label": "a"}, {"x": None, "label": None}, None, {"x": 2, "label": ""}],
    ),
    "bag": (t.Bag(t.DATE), [[dt.date(2000, 1, 2), None], [], None, [None]]),
    "rows": (t.Bag(_POINT), [[{"x": 1, "label": "a"}, None], [], None, [{"x": 3, "label": None}]]),
    "bags": (t.Bag(t.Bag(t.JSON)), [[["1", '"a"'], []], [None], None, []]),
    "map": (t.Map(t.LONG), [{"b": 1, "a": None}, {}, None, {"": 0}]),
}


def table(**columns):
    """Each column is a type and its values. Gives the schema and the frame."""
    schema = t.Schema.of((name, type_) for name, (type_, _) in columns.items())
    series = [pl.Series(name, values, type_.dtype) for name, (type_, values) in columns.items()]
    return schema, pl.DataFrame(series)


def numbers(values):
    return table(n=(t.LONG, list(values)))


def write_part(output, run, work, name, frame):
    writer = output.writer(run, str(work), name)
    writer.write(frame)
    return writer.close()


def store(target, data, format=None, *arguments, rows=2, overwrite=False, sorted_by=(), **options):
    """`rows` go in each part. `pig` and `partitioned_by` are no options of the format."""
    schema, frame = data
    keywords = {name: options.pop(name) for name in ("pig", "partitioned_by") if name in options}
    output = open_output(str(target), schema, format, arguments, options, **keywords)
    output = output.planned(sorted_by)
    with tempfile.TemporaryDirectory() as work:
        output.claim("run", work, overwrite)
        try:
            frames = enumerate([frame.clear(), *frame.iter_slices(rows)])
            output.publish(
                "run", work, [write_part(output, "run", work, f"a{n}", f) for n, f in frames]
            )
        finally:
            output.release("run", work, keep_parts=False)
    return output
