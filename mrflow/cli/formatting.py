"""`mrflow fmt`: rewrites scripts in place, or tells which would change."""

from __future__ import annotations

import codecs
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from mrflow.display.text import counted, one_line, say
from mrflow.errors import RunError, ScriptError
from mrflow.grammar.diagnostics import Rejected
from mrflow.grammar.formatting import formatted
from mrflow.grammar.source import Source
from mrflow.options import Options
from mrflow.session.preparation import is_pig, source_of


def format_files(names: Sequence[str], check: bool, pig: bool) -> None:
    """A folder stands for its `.mrf` files, and `-` for standard input and output."""
    folders = (sorted(map(str, Path(n).rglob("*.mrf"))) if os.path.isdir(n) else [n] for n in names)
    changed, rejected = 0, []
    for name in (name for files in folders for name in files):
        source = Source(sys.stdin.read(), "<stdin>") if name == "-" else source_of(Path(name))
        try:
            text = formatted(source, is_pig(source, Options(pig=pig)))
        except Rejected as error:
            rejected.append(error.diagnostic)
            continue
        changed += text != source.text
        if name == "-" and not check:
            click.echo(text, nl=False)
        elif text != source.text:
            say(f"{'would format' if check else 'formatted'} {one_line(name)}")
            if not check:
                _rewrite(Path(name).resolve(), text)
    if rejected:
        for diagnostic in rejected[:-1]:
            say(str(diagnostic))
        raise ScriptError(rejected[-1])
    if check and changed:
        raise RunError(f"{counted(changed, 'file')} would change")


def _rewrite(path: Path, text: str) -> None:
    """At once, and with the file's own line endings, byte-order mark and permissions."""
    old = path.read_bytes()
    encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
    with tempfile.TemporaryDirectory(prefix=".mrflow-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(text, encoding, newline="\r\n" if b"\r\n" in old else "\n")
        shutil.copymode(path, draft)
        draft.replace(path)
