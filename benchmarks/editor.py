"""Times the editor server's answers on a script of 300 lines, each right after a keystroke.

python -m benchmarks.editor
"""

import asyncio
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from lsprotocol import types as t
from pygls.lsp.client import LanguageClient

_STEP = """kept{0} = FILTER hits BY ms > {0} AND url != '/';
sums{0} = FOREACH (GROUP kept{0} BY url)
    GENERATE group AS url, COUNT(kept{0}) AS n, AVG(kept{0}.ms) AS ms;
both{0} = JOIN hits BY url, sums{0} BY url;
STORE both{0} INTO 'out{0}.csv';
"""


async def converse(folder: Path) -> None:
    (folder / "hits.csv").write_text("url,ms\n/a,1\n")
    text = "hits = LOAD 'hits.csv';\n" + "".join(map(_STEP.format, range(60)))
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue[object]()
    client.feature(t.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(sys.executable, "-m", "mrflow", "lsp")
    await client.initialize_async(
        t.InitializeParams(t.ClientCapabilities(), root_uri=folder.as_uri())
    )
    client.initialized(t.InitializedParams())
    document = t.TextDocumentIdentifier(uri := (folder / "job.mrf").as_uri())
    client.text_document_did_open(
        t.DidOpenTextDocumentParams(t.TextDocumentItem(uri, "mrflow", 0, text))
    )
    await published.get()
    place, seconds = t.Position(296, 17), defaultdict(list)
    asks = {
        "diagnostics": published.get,
        "hover": lambda: client.text_document_hover_async(t.HoverParams(document, place)),
        "completion": lambda: client.text_document_completion_async(
            t.CompletionParams(document, place)
        ),
        "definition": lambda: client.text_document_definition_async(
            t.DefinitionParams(document, place)
        ),
    }
    for version, (name, ask) in enumerate([*asks.items()] * 15, 1):
        change = t.TextDocumentContentChangeWholeDocument(text.replace("> 30 ", f"> {version}.5 "))
        edited, started = t.VersionedTextDocumentIdentifier(version, uri), time.perf_counter()
        client.text_document_did_change(t.DidChangeTextDocumentParams(edited, [change]))
        assert await ask()
        seconds[name].append(time.perf_counter() - started)
        if name != "diagnostics":
            await published.get()
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    for name, times in seconds.items():
        print(f"{name}: {1000 * median(times):.0f} ms, at most {1000 * max(times):.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        asyncio.run(converse(Path(root)))
