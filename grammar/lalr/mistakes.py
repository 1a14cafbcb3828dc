"""A lexeme that the grammar has no place for in, a diagnostic in plain words out."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from mrflow.grammar.diagnostics import Rejected, reject, suggestion
from mrflow.grammar.text.scanner import END, Lexeme

_DESCRIPTIONS = {
    "NAME": "a name",
    "QUOTED_NAME": "a name",
    "POSITION": "a position",
    "NUMBER": "a number",
    "STRING": "a string",
    "TYPE": "a type",
    "SHELL_TEXT": "a back-ticked command",
    "COMMAND_LINE": "a command",
    "MACRO_BODY": "`{`",
    END: "the end",
}
_RELATIONAL = (
    "LOAD VALUES FILTER FOREACH UNION ORDER LIMIT SAMPLE RANK CUBE STREAM MAPREDUCE NATIVE GROUP "
    "COGROUP JOIN CROSS DISTINCT PIVOT UNPIVOT"
)
# If the first terminal is expected, the phrase stands for all those that follow it.
_SUMMARIES = (
    (
        "COMMAND_LINE",
        "a statement",
        f"{_RELATIONAL} NAME QUOTED_NAME STORE DUMP DESCRIBE EXPLAIN ILLUSTRATE SPLIT ASSERT "
        "TABLE DEFINE REPEAT => ;",
    ),
    ("LOAD", "an operator (`LOAD`, `FILTER`, ..)", f"{_RELATIONAL} STORE"),
    (
        "CASE",
        "an expression",
        "NAME QUOTED_NAME POSITION NUMBER STRING TYPE TIMESTAMP NULL TRUE FALSE NOT CAST FLATTEN "
        "DECIMAL TUPLE BAG MAP INTERVAL FILTER DISTINCT ( [ { + - * ..",
    ),
    ("@", "a relation", "NAME QUOTED_NAME ("),
    (
        "DIV",
        "an operator",
        "+ - * / % == != <> < <= > >= EQ NEQ LT LTE GT GTE IS IN NOT LIKE MATCHES BETWEEN AND OR "
        "? . # .. ( [ OVER IGNORE",
    ),
    ("TUPLE", "a type", "DECIMAL BAG MAP ( [ {"),
)
_SYMBOL_HINTS = {
    "&&": "write `AND`",
    "&": "write `AND`",
    "||": "write `OR`, or `CONCAT(a, b)` to join strings",
    "|": "write `OR`",
    "!": "write `NOT`",
    "^": "write `POW(a, b)`",
    "#": "a comment starts with `--`",
    "$": "a parameter is `$name`, and a position is `$0`",
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "a string takes straight single quotes"),
}
_CLAUSES = ("WHERE", "HAVING", "FROM")
# By patterns over the statement's words, up to the first that the grammar has no place for.
_FROM_SQL = {
    r"(^|[=(] )SELECT( \S+){0,3}$": (
        "fields are chosen with `b = FOREACH a GENERATE x, y;`, and rows with `FILTER a BY ..`"
    ),
    r"(^| )WHERE( \S+)?$": "rows are chosen with `b = FILTER a BY condition;`",
    r"(^| )HAVING( \S+)?$": "aggregate in a FOREACH, and then `FILTER` its result",
    r"\bGROUP( BY( \S+)?)$|GENERATE .* GROUP$": (
        "write `FOREACH (GROUP a BY k) GENERATE group, COUNT(a)`"
    ),
    r"\bORDER BY( \S+)?$|(GENERATE|FILTER) .* ORDER$": "write `b = ORDER a BY x DESC;`",
    r"(GENERATE|BY) .* LIMIT$": "write `b = LIMIT a 10;`, or `LIMIT (ORDER a BY x) 10`",
    r"GENERATE .* FROM$": "the input comes first: `FOREACH a GENERATE x, y`",
    r"GENERATE DISTINCT \S+$": "write `DISTINCT (FOREACH a GENERATE x)`",
    r"(= (\S+ )?|^)(LEFT|RIGHT|FULL)( OUTER)?( JOIN)?$|(LEFT|RIGHT|FULL|OUTER) JOIN$": (
        "write `JOIN a BY k LEFT, b BY j`; RIGHT and FULL stand in the same place"
    ),
    r"\S+ JOIN$|\bON$|JOIN .* ON .* =$": "write `JOIN a BY k, b BY j`, or `JOIN a, b ON k == j`",
    r"UNION ALL( \S+)?$|= \S+ UNION$": "write `UNION a, b`, which keeps duplicates",
    r"\bAS STRING$": 'a name takes double quotes, as in `AS "a name"`',
    r"^(WITH|CREATE) \S+$": "name a relation with `name = ..;`, and write it with STORE",
    r"^INSERT \S+$": "write `STORE a INTO 'path' APPEND;`",
}
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_SHOWN_CHARACTERS = 40


@dataclass(frozen=True, slots=True)
class Mistake:
    found: Lexeme
    expected: set[str]
    before: list[Lexeme]
    """The statement up to here."""
    terminals: list[str]
    """What each of those lexemes was read as."""
    expected_before: set[str]
    """What could have stood in the place of the last of them."""
    open_bracket: Lexeme | None


def explain(mistake: Mistake) -> Rejected:
    found = mistake.found
    hint = _from_sql(mistake) or _misread_word(mistake) or _slip(mistake)
    if hint is None and _lacks_semicolon(mistake):
        last = mistake.before[-1].span
        following = (
            "" if found.kind == END else f", before {_shown(found)} on line {found.span.line}"
        )
        message = f"expected `;` at the end of the statement{following}"
        return reject("syntax", message, replace(last, start=last.end), "add the missing `;`")
    message = f"expected {_in_words(mistake.expected)}, but found {_shown(found)}"
    return reject("syntax", message, found.span, hint or _unbalanced(mistake))


def _lacks_semicolon(mistake: Mistake) -> bool:
    if ";" not in mistake.expected or not mistake.before:
        return False
    found = mistake.found
    on_a_new_line = found.span.line > mistake.before[-1].span.line
    return found.kind == END or (on_a_new_line and found.kind == "NAME")


def _from_sql(mistake: Mistake) -> str | None:
    lexemes = [*mistake.before, mistake.found]
    words = " ".join(
        each.text.upper() if each.kind in ("NAME", "SYMBOL") else each.kind for each in lexemes
    )
    if _lacks_semicolon(mistake) and mistake.found.text.upper() not in _CLAUSES:
        return None
    return next((hint for pattern, hint in _FROM_SQL.items() if re.search(pattern, words)), None)


def _misread_word(mistake: Mistake) -> str | None:
    """A misspelled keyword, which if it could be a name is noticed only one lexeme later."""
    suspects = [(mistake.found, mistake.expected)]
    # A field may resemble a keyword by chance; the first word of an operation hardly does.
    if mistake.terminals[-1:] == ["NAME"] and {"FOREACH", "EMIT"} & mistake.expected_before:
        last = mistake.before[-1]
        if "CASE" in mistake.expected_before and last.text.upper() in _RELATIONAL.split():
            return "a block can hold only FILTER, ORDER, DISTINCT, LIMIT, CROSS and FOREACH"
        if last.span.line == mistake.found.span.line:
            suspects.append((last, mistake.expected_before))
    for lexeme, expected in suspects:
        if lexeme.kind != "NAME" or (lexeme is mistake.found and _lacks_semicolon(mistake)):
            continue
        word = lexeme.text.upper()
        keywords = sorted(each for each in expected - _DESCRIPTIONS.keys() if each != word)
        if hint := suggestion(word, keywords, cutoff=0.75):
            return hint
    return None


def _slip(mistake: Mistake) -> str | None:
    """Habits from other languages."""
    found, expected = mistake.found, mistake.expected
    symbol = found.text if found.kind == "SYMBOL" else None
    if found.kind == "QUOTED_NAME" and "STRING" in expected:
        return "a string takes single quotes; double quotes hold a name"
    if symbol == "=" and "==" in expected:
        return "`=` assigns; compare with `==`"
    if symbol in ("==", "!=", "<", "<=", ">", ">=") and "AND" in expected:
        return "comparisons do not chain; join them with `AND`"
    if symbol == "/" and "COMMAND_LINE" in expected:
        return _SYMBOL_HINTS["#"]
    if found.kind == "STRING" and mistake.terminals[-1:] == ["STRING"]:
        touching = mistake.before[-1].span.end == found.span.start
        return "a quote inside a string is written `\\'`" if touching else None
    if "BY" in expected and mistake.terminals[-2:-1] == ["COMMA"] and "BY" in mistake.terminals:
        return "several keys stand in parentheses: `BY (a, b)`"
    if mistake.terminals[-1:] == ["COMMA"] and symbol in (";", ")"):
        return "remove the last `,`"
    return _SYMBOL_HINTS.get(symbol or "")


def _unbalanced(mistake: Mistake) -> str | None:
    bracket, found = mistake.open_bracket, mistake.found
    at_an_end = found.kind == END or (found.kind == "SYMBOL" and found.text in ";)]}")
    if bracket and at_an_end and _CLOSING[bracket.text] in mistake.expected:
        place = f"line {bracket.span.line}, column {bracket.span.column}"
        return f"the `{bracket.text}` at {place} is still open"
    return None


def _in_words(expected: set[str]) -> str:
    # The arrow of EMIT is two symbols to the grammar, because `x<-1` is a comparison.
    if expected in ({"<"}, {"-"}, {"<", "["}):
        return "`<-`"
    left = set(expected)
    summaries = []
    for telltale, phrase, covered in _SUMMARIES:
        if telltale in left:
            summaries.append(phrase)
            left -= {telltale, *covered.split()}
    phrases = sorted({_DESCRIPTIONS.get(terminal, f"`{terminal}`") for terminal in left})
    *others, last = [*phrases, *summaries]
    return f"{', '.join(others)} or {last}" if others else last


def _shown(lexeme: Lexeme) -> str:
    if lexeme.kind == END:
        return "the end of the text"
    quoted = lexeme.kind in ("STRING", "QUOTED_NAME", "SHELL_TEXT")
    text = lexeme.span.text if quoted else lexeme.text
    return f"`{text[:_SHOWN_CHARACTERS]}{'...' if len(text) > _SHOWN_CHARACTERS else ''}`"
