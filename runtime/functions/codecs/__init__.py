"""Text to values and values to text, a series at a time, for casts, readers and writers.

No kernel raises for a row: text that is no value of the type gives null.
"""

from mrflow.runtime.functions.codecs.lenient import parse_pig
from mrflow.runtime.functions.codecs.pig_text import render_pig
from mrflow.runtime.functions.codecs.plain_text import render, to_json
from mrflow.runtime.functions.codecs.strict import Spelling, parse

__all__ = ["Spelling", "parse", "parse_pig", "render", "render_pig", "to_json"]
