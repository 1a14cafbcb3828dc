"""The `%%mrflow` cell magic of IPython. Its cells share one session."""

from __future__ import annotations

import re
from typing import Any

from mrflow.api import Session
from mrflow.errors import UsageError
from mrflow.grammar import syntax
from mrflow.grammar.source import Source
from mrflow.grammar.syntax.names import defined, mentioned
from mrflow.options import read_options
from mrflow.results import Table
from mrflow.runtime.udf.declare import declaration_of
from mrflow.session.preparation import parsed

_PLAIN = (str, int, float, bool, list, tuple, set)


def register(ipython: Any) -> None:
    session = Session()

    def mrflow(line: str, cell: str) -> Table | None:
        """%%mrflow [variable] [keyword=value ..]

        Runs a cell as a script, and gives its last relation. The notebook's tables, functions and
        values can be named in it, the last as `$name`. The keywords are those of `mrflow.run`.
        """
        known = ipython.user_ns
        name, given = re.findall(r"(?s)^\s*(\w+\b(?!\s*=))?(.*)", line)[0]
        try:
            keywords = eval(f"dict({re.sub(r'(?<!,) +(?=[a-z_]+=)', ', ', given.strip())})", known)
        except SyntaxError:
            raise UsageError("write `%%mrflow [variable] [keyword=value ..]`") from None
        named = re.findall(r"\$\{?([^\W\d]\w*)", cell)
        values = {n: known[n] for n in named if n in known and _is_value(known[n])}
        keywords["params"] = values | keywords.get("params", {})
        source, options = Source(cell, "<cell>"), read_options(keywords)
        statements = parsed(source, options, run_commands=False, memory=session.memory).statements
        wanted, own = set[str](), set(session.memory.names) - session.memory.given
        for statement in statements:
            wanted |= mentioned(statement) - own
            own |= {each.text for each in defined(statement)}
        used = {n: known[n] for n in wanted if n in known and n not in ipython.user_ns_hidden}
        keywords["inputs"] = {n: thing for n, thing in used.items() if _is_table(thing)}
        keywords["functions"] = {n: thing for n, thing in used.items() if _is_function(thing)}
        if not name and not (statements and isinstance(statements[-1], syntax.Assign)):
            session.run(source, **keywords)
            return None
        table = session.query(source, **keywords)
        known |= {name: table} if name else {}
        return None if name else table

    ipython.register_magic_function(mrflow, "cell")


def _is_value(thing: object) -> bool:
    return isinstance(thing, _PLAIN) or hasattr(thing, "isoformat") or hasattr(thing, "__fspath__")


def _is_table(thing: object) -> bool:
    if isinstance(thing, list):
        return bool(thing) and isinstance(thing[0], dict)
    return hasattr(type(thing), "__arrow_c_stream__") and hasattr(thing, "columns")


def _is_function(thing: object) -> bool:
    """Not one that is merely imported, which could hide a builtin of its name."""
    own = getattr(thing, "__module__", None) == "__main__"
    return callable(thing) and (own or declaration_of(thing) is not None)
