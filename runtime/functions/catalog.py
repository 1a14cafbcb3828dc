"""Finds a builtin by name. Modules are imported only until one has declared it."""

import re
from importlib import import_module

from mrflow.runtime.functions.declare import DECLARED, Builtin

# In the order of the reference, which is also roughly how often scripts need them.
MODULES = (
    "aggregates",
    "row_aggregates",
    "scalar.words",
    "scalar.strings",
    "scalar.patterns",
    "scalar.general",
    "scalar.numbers",
    "scalar.rounding",
    "scalar.dates",
    "scalar.date_arithmetic",
    "scalar.date_text",
    "bags",
    "ordered_bags",
    "vectors",
    "scalar.collections",
    "scalar.json",
    "scalar.formatting",
    "scalar.encodings",
    "scalar.urls",
    "scalar.addresses",
    "scalar.piggybank",
    "datafu",
    "pig",
)

_JAVA_PACKAGES = (
    "org.apache.pig.builtin.",
    "org.apache.pig.piggybank.evaluation.string.",
    "org.apache.pig.piggybank.evaluation.math.",
    "org.apache.pig.piggybank.evaluation.datetime.convert.",
    "org.apache.pig.piggybank.evaluation.xml.",
)
# Piggybank has classes of these names that do something else than the builtin.
_NO_TWIN = ("MAX", "MIN", "SPLIT")
# What Pig and piggybank also call these builtins.
_OLDER_NAMES = {
    "RegexExtract": "REGEX_EXTRACT",
    "RegexExtractAll": "REGEX_EXTRACT_ALL",
    "StringConcat": "CONCAT",
    "LASTINDEXOF": "LAST_INDEX_OF",
}
# Pig has a class for each type, such as `IntSum` and `BagSize`.
_TYPED = re.compile(
    "(?:Int|Long|Float|Double|BigDecimal|BigInteger|String|DateTime|Bag|Map|Tuple)"
    "(Sum|Avg|Min|Max|Abs|Round|Size)"
)


def lookup(name: str, pig: bool) -> Builtin | None:
    """The function of this name, in any case."""
    for package in _JAVA_PACKAGES:
        short = name.removeprefix(package)
        if "piggybank" not in package or short.upper() not in _NO_TWIN:
            name = short
    if pig and (typed := _TYPED.fullmatch(name)):
        name = typed[1]
    key = (_OLDER_NAMES.get(name, name).upper() if pig else name.upper(), pig)
    for module in MODULES:
        if key in DECLARED:
            break
        import_module(f"{__package__}.{module}")
    return DECLARED.get(key)


def everything() -> list[Builtin]:
    """The builtins of both dialects."""
    for module in MODULES:
        import_module(f"{__package__}.{module}")
    return list(dict.fromkeys(DECLARED.values()))


def names(pig: bool) -> list[str]:
    other = "mrf" if pig else "pig"
    return sorted(name for found in everything() if found.dialect != other for name in found.names)
