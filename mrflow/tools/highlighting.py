"""Colours for Pygments and for TextMate, from one list of patterns and the grammar's keywords.

`python -m mrflow.tools.highlighting` prints the TextMate grammar.
"""

from __future__ import annotations

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any, ClassVar

from pygments import token
from pygments.lexer import RegexLexer

from mrflow.grammar.syntax import SCALAR_TYPES
from mrflow.grammar.text.scanner import COMMANDS, FILE_COMMANDS

_CONSTANTS = ("TRUE", "FALSE", "NULL")
_TYPES = (*sorted(SCALAR_TYPES), "tuple", "bag", "map")


@cache
def keywords() -> list[str]:
    grammar = (files("mrflow.grammar.lalr") / "mrflow.lark").read_text(encoding="utf-8")
    found = {*re.findall(r'"([A-Z]+)"', grammar), *map(str.upper, COMMANDS - FILE_COMMANDS)}
    return sorted(found - {name.upper() for name in _TYPES})


def _patterns() -> list[tuple[str, Any, str]]:
    """Each in a syntax that both engines take, with its token and its scope."""
    words = "|".join(word for word in keywords() if word not in _CONSTANTS)
    commands = "|".join(sorted(FILE_COMMANDS))
    return [
        (r"--.*|\A#!.*", token.Comment.Single, "comment.line.double-dash"),
        (r"'(?:[^'\\\n]|\\.)*'?", token.String.Single, "string.quoted.single"),
        (r"`[^`]*`?", token.String.Backtick, "string.interpolated"),
        (r'"(?:[^"\n]|"")*"?', token.Name, "variable.other"),
        (r"%(?:declare|default)\b", token.Comment.Preproc, "keyword.control.directive"),
        (r"\$\{\w+\}|\$\w+", token.Name.Variable, "variable.parameter"),
        (r"\b\d+(?:\.\d+)?(?:e[-+]?\d+)?[a-z]*", token.Number, "constant.numeric"),
        (rf"\b(?:{'|'.join(_CONSTANTS)})\b", token.Keyword.Constant, "constant.language"),
        (rf"^(?:{commands})\b(?! *=)", token.Keyword, "keyword.other"),
        (rf"(?<!\.)\b(?:{words})\b(?! *=[^=]|[,.:])", token.Keyword, "keyword.control"),
        (r"\b\w+(?=\()", token.Name.Function, "entity.name.function"),
        (rf"\b(?:{'|'.join(_TYPES)})\b", token.Keyword.Type, "storage.type"),
        (r"[-+*/%<>=!?#@]", token.Operator, "keyword.operator"),
    ]


class MrflowLexer(RegexLexer):
    name = "mrflow"
    aliases: ClassVar = ["mrflow", "mrf"]
    filenames: ClassVar = ["*.mrf"]
    flags = re.IGNORECASE | re.MULTILINE
    tokens: ClassVar = {
        "root": [
            (r"/\*[\s\S]*?(?:\*/|\Z)", token.Comment.Multiline),
            *((pattern, kind) for pattern, kind, _ in _patterns()),
            (r"\w+", token.Name),
            (r"\s+", token.Whitespace),
            (r".", token.Punctuation),
        ]
    }


def textmate_grammar() -> str:
    patterns = [
        {"name": "comment.block.mrflow", "begin": r"/\*", "end": r"\*/"},
        *({"name": f"{scope}.mrflow", "match": f"(?i){text}"} for text, _, scope in _patterns()),
    ]
    grammar = {"name": "mrflow", "scopeName": "source.mrflow", "patterns": patterns}
    return json.dumps(grammar, indent=2)


if __name__ == "__main__":
    print(textmate_grammar())
