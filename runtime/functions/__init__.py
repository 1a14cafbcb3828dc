"""Operators, casts and functions: typed arguments go in, and a typed expression comes out.

A binder inserts the implicit casts, picks the kernel for the dialect and the types, and raises
`BindError` if there is none. Kernels are vectorized, and never raise for a row.
"""

from mrflow.runtime.functions.calls import Env
from mrflow.runtime.functions.casts import as_open, as_text, cast, untyped
from mrflow.runtime.functions.catalog import lookup, names
from mrflow.runtime.functions.coercion import coerce, common_type, condition, unify
from mrflow.runtime.functions.declare import Builtin
from mrflow.runtime.functions.numeric import BIGDECIMAL
from mrflow.runtime.functions.operators.access import concat_open, element_at, index
from mrflow.runtime.functions.operators.arithmetic import arithmetic, negate
from mrflow.runtime.functions.operators.comparisons import between, compare, is_in, logical_not
from mrflow.runtime.functions.operators.matching import like, matches
from mrflow.runtime.functions.shapes import entries, position
from mrflow.runtime.functions.zones import machine_zone

__all__ = [
    "BIGDECIMAL",
    "Builtin",
    "Env",
    "arithmetic",
    "as_open",
    "as_text",
    "between",
    "cast",
    "coerce",
    "common_type",
    "compare",
    "concat_open",
    "condition",
    "element_at",
    "entries",
    "index",
    "is_in",
    "like",
    "logical_not",
    "lookup",
    "machine_zone",
    "matches",
    "names",
    "negate",
    "position",
    "unify",
    "untyped",
]
