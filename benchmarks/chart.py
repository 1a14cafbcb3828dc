"""Draws docs/speed.svg from the summary in docs/benchmarks.md."""

import re
from html import escape

from benchmarks.cases import HERE

DOCS = HERE.parent / "docs"
_LEFT, _UNIT, _ROW = 290, 130, 30  # In pixels: where bars start, a ratio of 1, and a row.


def chart() -> str:
    summary = (DOCS / "benchmarks.md").read_text().split("## Against the faster peer")[1]
    rows = re.findall(r"^\| ([^|]+) \| ([\d.]+) \|", summary.split("\n## ")[0], re.MULTILINE)
    bottom, peer = 12 + _ROW * len(rows), _LEFT + _UNIT
    parts = [f'<path d="M{peer} 6V{bottom}" stroke="#555" stroke-dasharray="4"/>']
    for number, (name, ratio) in enumerate(rows):
        top, width = 12 + _ROW * number, round(_UNIT * float(ratio))
        parts += [
            f'<text x="{_LEFT - 8}" y="{top + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{width}" height="20" fill="#3b6fb6"/>',
            f'<text x="{_LEFT + width + 6}" y="{top + 14}">{ratio}</text>',
        ]
    caption = "1 is the time of the faster of DuckDB and Polars. Shorter is better."
    parts += [f'<text x="{peer}" y="{bottom + 16}" text-anchor="middle">{caption}</text>']
    size = f'width="720" height="{bottom + 28}" font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>'
    return "\n".join(
        [opening, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"]
    )


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(chart())
