"""Times the editor server's answers on a script of 300 lines, each right after an edit.

python -m benchmarks.editor
"""

import asyncio
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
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
    start = t.InitializeParams(t.ClientCapabilities(), root_uri=folder.as_uri())
    await client.initialize_async(start)
    client.initialized(t.InitializedParams())
    document = t.TextDocumentIdentifier(uri := (folder / "job.mrf").as_uri())
    opened = t.DidOpenTextDocumentParams(t.TextDocumentItem(uri, "mrflow", 0, text))
    client.text_document_did_open(opened)
    await published.get()
    place, seconds = (document, t.Position(296, 17)), defaultdict(list)
    complete = partial(client.text_document_completion_async, t.CompletionParams(*place))
    hover = partial(client.text_document_hover_async, t.HoverParams(*place))
    define = partial(client.text_document_definition_async, t.DefinitionParams(*place))
    asks = [  # Each with the step that is edited. The cursor is in the last.
        *[("completion while typing", complete, 59)] * 15,
        *[("diagnostics", published.get, 30)] * 15,
        *[("diagnostics after an edit that bears on every line", published.get, None)] * 15,
        *[("completion", complete, 30), ("hover", hover, 30), ("definition", define, 30)] * 15,
    ]
    for version, (name, ask, step) in enumerate(asks, 1):
        typed = text.replace(f"> {step} ", f"> {version}.5 ")
        typed = typed.replace("LOAD", "LOAD" + " " * version) if step is None else typed
        change = t.TextDocumentContentChangeWholeDocument(typed)
        edited, started = t.VersionedTextDocumentIdentifier(version, uri), time.perf_counter()
        client.text_document_did_change(t.DidChangeTextDocumentParams(edited, [change]))
        assert await ask()
        seconds[name].append(time.perf_counter() - started)
        if ask != published.get:
            await published.get()
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    for name, times in seconds.items():
        print(f"{name}: {1000 * median(times):.0f} ms, at most {1000 * max(times):.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        asyncio.run(converse(Path(root)))
