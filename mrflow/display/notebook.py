"""The first rows of a table in, HTML for a notebook out."""

from __future__ import annotations

from html import escape

import polars as pl

from mrflow.display.grid import extent
from mrflow.display.text import one_line
from mrflow.runtime.core.types import Schema, is_number
from mrflow.runtime.io.outputs.dump import cells

_LONGEST_CELL = 200


def table_html(frame: pl.DataFrame, schema: Schema, total: int) -> str:
    sides = [f'style="text-align:{"right" if is_number(f.type) else "left"}"' for f in schema]
    heading = "".join(
        f"<th {side}>{_text(field.name)}<br><small>{_text(str(field.type))}</small></th>"
        for field, side in zip(schema, sides, strict=True)
    )
    rows = (
        "".join(f"<td {side}>{_text(value)}</td>" for value, side in zip(row, sides, strict=True))
        for row in cells(frame, schema).rows()
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    # Without these classes, Jupyter would typeset whatever stands between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>{heading}</tr></thead>'
        f"<tbody>{body}</tbody></table><small>{extent(frame.height, total)}</small></div>"
    )


def _text(value: str | None) -> str:
    return "<i>null</i>" if value is None else escape(one_line(value, _LONGEST_CELL))
