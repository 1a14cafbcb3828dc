"""`mrflow describe`: what a LOAD of a path would give."""

from __future__ import annotations

import warnings

import click

from mrflow import api
from mrflow.display.text import columns, counted, one_line, say, size
from mrflow.errors import RunError, ScriptError
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.fs import listing, storage
from mrflow.runtime.io import databases
from mrflow.runtime.io.loaders import format_of


def describe(path: str, using: str | None, rows: int) -> None:
    using = using and (using if "(" in using else f"{using}()")
    script = f"a = LOAD '$path'{f' USING {using}' if using else ''}; a = LIMIT a {rows + 1};"
    try:
        with warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            table = api.query(script, params={"path": path}, workers=0)
        facts = [f"{using or format_of(path) + '()'}"]
    except (ScriptError, BindError) as error:
        hint = error.hint and error.hint.replace("USING ", "--using ")
        raise RunError(error.message, hint) from None
    if not (databases.kind_of(path, None) or listing.is_pipe(path)):
        files = listing.list_files(path)
        facts += [counted(len(files), "file"), size(sum(file.size for file in files))]
    fields = columns([(one_line(name), type_) for name, type_ in table.schema.items()])
    lines = [f"{one_line(storage.redacted(path))}: {', '.join(facts)}", ""]
    click.echo(
        "\n".join([*lines, *(f"  {line}" for line in fields), "", table.preview(rows)]).encode()
    )
    for each in told:
        say(f"warning: {each.message}")
