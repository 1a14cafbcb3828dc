"""The string arguments that Pig's loaders share with its storers in, what they say out."""

import shlex

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.io.load import one_character

_FLAGS = (
    "-schema",
    "-noschema",
    "-tagfile",
    "-tagsource",
    "-tagpath",
    "-overwrite",
    "true",
    "false",
)
_HEADERS = ("SKIP_INPUT_HEADER", "READ_INPUT_HEADER", "WRITE_OUTPUT_HEADER", "SKIP_OUTPUT_HEADER")


def storage_delimiter(given: str) -> str:
    """PigStorage also takes a line break, which no line holds, and so reads each as one field."""
    return "\n" if given in ("\n", r"\n") else one_character("delimiter", given or "\t")


def storage_flags(options: str) -> list[str]:
    """The words of PigStorage's second argument, in lower case."""
    try:
        words = shlex.split(options.lower())
    except ValueError:
        words = [options]
    for word in words:
        if word not in _FLAGS:
            hint = "it has -schema, -noschema, -tagFile, -tagPath and -overwrite"
            raise BindError(f"PigStorage has no option '{word}'", hint)
    return words


def excel_choices(multiline: str, eol: str, header: str) -> set[str]:
    """The last three arguments of CSVExcelStorage, in upper case."""
    return {
        _choose(multiline, "YES_MULTILINE", "NO_MULTILINE"),
        _choose(eol, "UNIX", "WINDOWS", "NOCHANGE"),
        _choose(header, *_HEADERS),
    }


def _choose(given: str, *choices: str) -> str:
    if given.upper() not in (*choices, "DEFAULT", ""):
        raise BindError(f"CSVExcelStorage takes {' or '.join(choices)} here, not '{given}'")
    return given.upper()
