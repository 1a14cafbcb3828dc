"""`mrflow run`: a run, with progress while it goes and a summary when it is done."""

from __future__ import annotations

import sys

from mrflow.display.progress import Progress
from mrflow.display.summary import cautions, summary
from mrflow.display.text import say
from mrflow.grammar.source import Source
from mrflow.options import Options
from mrflow.session.execution import Runner
from mrflow.session.preparation import Extras


def run_script(source: Source, options: Options) -> None:
    quiet = options.quiet
    # Bars would draw over the prompt of a debugger, which is what `--workers 0` is for.
    progress = Progress(drawn=sys.stderr.isatty() and not quiet and options.workers != 0)
    runner = Runner(source, options, [progress])
    try:
        run = runner.run(Extras(), warn=say)
    except BaseException as error:
        if runner.resumable and not quiet:
            error.add_note("note: --resume uses the finished tasks, and `mrflow clean` drops them")
        raise
    finally:
        progress.hide()
    for line in (cautions if quiet else summary)(run.stats):
        say(line)
