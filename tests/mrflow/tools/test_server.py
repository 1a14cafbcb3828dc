"""The language server, in a process of its own, through pygls's client."""

import asyncio
import os
import random
import sys

import pytest
from lsprotocol import types as t
from pygls.lsp.client import LanguageClient

from mrflow.grammar.source import Source
from mrflow.options import Options
from mrflow.planner.lowering.unchanged import Unchanged
from mrflow.session.memory import Memory
from mrflow.tools.analysis import analysed
from tests.support.scripts import write

SCRIPT = """REGISTER 'f.py';
%declare day `touch ran`
sh touch ran
pets = LOAD 'pets.csv';
far = LOAD 's3://nowhere/$input' AS (n: long);
piped = LOAD '-';
pets = FOREACH pets GENERATE '😀', shout(kind) AS loud, agee;
old=FOREACH (LOAD 'pets.csv') GENERATE shout(kind) AS loud;
DUMP (FILTER old BY loud == '');
"""


async def converse(folder):
    client, published = LanguageClient("test", "1"), asyncio.Queue()

    @client.feature(t.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def heard(params):
        published.put_nowait([d for d in params.diagnostics if d.severity == 1])

    await client.start_io(sys.executable, "-m", "mrflow", "lsp", cwd="/")
    try:
        await client.initialize_async(
            t.InitializeParams(t.ClientCapabilities(), root_uri=folder.as_uri())
        )
        client.initialized(t.InitializedParams())
        document = t.TextDocumentIdentifier(uri := (folder / "job.mrf").as_uri())
        opened = t.DidOpenTextDocumentParams(t.TextDocumentItem(uri, "mrflow", 1, SCRIPT))
        client.text_document_did_open(opened)
        (error,) = await published.get()
        assert "did you mean `age`" in error.message and error.range.start == t.Position(6, 56)

        async def at(request, kind, line, column):
            return await request(kind(text_document=document, position=t.Position(line, column)))

        hover = await at(client.text_document_hover_async, t.HoverParams, 6, 17)
        assert hover.contents.value == "pets: (kind: string, age: long)"
        hover = await at(client.text_document_hover_async, t.HoverParams, 8, 14)
        assert hover.contents.value == "old: (loud: string)"
        place = await at(client.text_document_definition_async, t.DefinitionParams, 6, 17)
        assert (place.uri, place.range.start.line) == (uri, 3)
        place = await at(client.text_document_definition_async, t.DefinitionParams, 7, 41)
        assert place.uri.endswith("f.py") and place.range.start.line == 1
        items = await at(client.text_document_completion_async, t.CompletionParams, 6, 58)
        assert items[0].label == "age"
        options = t.DocumentFormattingParams(document, t.FormattingOptions(4, True))
        (edit,) = await client.text_document_formatting_async(options)
        assert "\nold   = FOREACH" in edit.new_text

        change = t.TextDocumentContentChangePartial(error.range, "age")
        edition = t.VersionedTextDocumentIdentifier(2, uri)
        client.text_document_did_change(t.DidChangeTextDocumentParams(edition, [change]))
        assert await published.get() == []
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()


def test_an_editor_session(folder):
    code = "open('ran', 'w')\ndef shout(text: str) -> str: return text.upper()\n"
    write({"pets.csv": "kind,age\ncat,3\n", "f.py": code})
    asyncio.run(asyncio.wait_for(converse(folder), 120))
    assert not os.path.exists("ran")


@pytest.mark.parametrize("seed", range(4))
def test_an_analysis_after_edits_equals_a_fresh_one(seed, folder):
    choices = [
        ["%default n 1", "%default n 'x'"],
        ["DEFINE f ABS();", "DEFINE f UPPER();", ""],
        ["a = LOAD 'a.csv';", "a = LOAD 'a.csv' AS (k: long, v: string);"],
        [
            "b = FOREACH a GENERATE k, f(v) AS w;",
            "b = FOREACH a GENERATE k, v + $n AS w;",
            "b = a;",
        ],
        ["c = FOREACH (GROUP b BY k) GENERATE group, MAX(b.w);", "c = CROSS a, b;", ""],
        ["d = LIMIT @ 1;", "d = DISTINCT c;"],
        ["STORE d INTO 'out';", "\nSTORE c INTO 'x.orc';"],
    ]
    chance, lines, unchanged = random.Random(seed), [each[0] for each in choices], Unchanged()
    for _ in range(60):
        at = chance.randrange(len(lines))
        lines[at] = chance.choice(choices[at])
        write({"a.csv": chance.choice(["k,v\nx,1\n"] * 5 + ["k,v\nx,y\n"])})
        source = Source("\n".join(lines))
        kept, fresh = (analysed(source, Options(), Memory(), True, u) for u in (unchanged, None))
        assert (kept.diagnostics, kept.definitions) == (fresh.diagnostics, fresh.definitions)
