"""The commands, each a few lines over the session, the planner or the history of runs."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Sequence
from typing import Any

import click

from mrflow.cli.flags import (
    keywords_of,
    plan_flags,
    run_flags,
    script_and_options,
    script_flags,
    shell_flags,
)
from mrflow.display.text import say
from mrflow.errors import ScriptError, UsageError
from mrflow.options import read_options
from mrflow.runtime.core.errors import need
from mrflow.session.preparation import Extras

# What starts the arguments of `pig`, or of a script that runs by its `#!` line.
_WITHOUT_A_COMMAND = re.compile(r"-(?!h$)\w+|.*(\.mrf|\.pig|/.*)", re.IGNORECASE)
_COMPLETING = "_MRFLOW_COMPLETE"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="mrflow", message="%(prog)s %(version)s")
def mrflow() -> None:
    """Runs dataflow scripts as MapReduce jobs, in bounded memory."""


@mrflow.command()
@script_flags
@plan_flags
@run_flags
@click.option("--watch", is_flag=True, help="Run again when an input or the script changes.")
def run(watch: bool, **flags: Any) -> None:
    """Run a script."""
    from mrflow.cli.running import run_script

    if flags["mode"] and not any(flags[name] is not None for name in ("script", "file", "text")):
        from mrflow.tools.shell import run_shell  # As `pig -x local` starts Grunt.

        run_shell(keywords_of(flags))
        return
    if watch:
        from mrflow.cli import watching

        watching.watch(*script_and_options(flags), run_script)
    run_script(*script_and_options(flags))


@mrflow.command()
@script_flags
def check(**flags: Any) -> None:
    """Check a script's syntax, names and types, without running it."""
    from mrflow.session.review import reviewed

    source, options = script_and_options(flags)
    try:
        reviewed(source, options, Extras(), say)
    except ScriptError as first:
        from mrflow.session.memory import Memory
        from mrflow.tools.analysis import analysed

        found = analysed(source, options, Memory(), inert=False).diagnostics
        errors = [each for each in found if each.severity == "error"]
        *others, last = errors if first.diagnostic in errors else [first.diagnostic]
        for diagnostic in others:
            say(str(diagnostic))
        raise ScriptError(last) from None
    say(f"{source.name}: no errors")


@mrflow.command()
@script_flags
@plan_flags
@click.option("--format", "style", type=click.Choice(["text", "json", "dot"]), default="text")
@click.option("--sample", is_flag=True, help="Estimate the figures from a sample of the input.")
def explain(style: str, sample: bool, **flags: Any) -> None:
    """Show a script's plan and jobs, the optimizer's reasons, and the costs."""
    from mrflow.session.review import explained

    found = explained(*script_and_options(flags), Extras(), say, sample)
    click.echo(found.styled(style).encode(), nl=False)


@mrflow.command()
@click.option("--work-dir", metavar="DIR", help="Also look for runs here.")
def runs(work_dir: str | None) -> None:
    """List past runs, the latest first."""
    from mrflow.cli.history import list_runs

    list_runs(work_dir)


@mrflow.command()
@click.argument("run", required=False)
@click.option("-o", "--output", metavar="FILE", help="Write the page to this file.")
@click.option("--work-dir", metavar="DIR", help="Also look for runs here.")
def report(run: str | None, output: str | None, work_dir: str | None) -> None:
    """Write the status page of a past run, by default the latest."""
    from mrflow.cli.history import write_report

    write_report(run, output, work_dir)


@mrflow.command()
@click.option("--work-dir", metavar="DIR", help="Only the runs that worked here.")
def clean(work_dir: str | None) -> None:
    """Remove what failed and killed runs have left behind."""
    from mrflow.cli.history import clean_up

    clean_up(work_dir)


@mrflow.command()
@click.argument("words", nargs=-1, metavar="[show|clear] DIR")
@click.option("--cache", "place", metavar="DIR", help="The cache, as `run` takes it.")
@click.option("--clear", is_flag=True, help="Remove every entry.")
@click.option("--cache-size", metavar="SIZE", help="Evict entries down to this size.")
def cache(words: tuple[str, ...], place: str | None, clear: bool, cache_size: str | None) -> None:
    """Show or clear a cache."""
    from mrflow.cli.cache import show_cache

    verb, *places = words if words[:1] in (("show",), ("clear",)) else ("show", *words)
    if len(places := [*places, *filter(None, [place])]) != 1:
        raise UsageError("name one cache", "as in `mrflow cache DIR` or `mrflow cache clear DIR`")
    most = read_options({"cache_size": cache_size}, lambda _: "--cache-size").cache_size
    show_cache(places[0], 0 if clear or verb == "clear" else most)


@mrflow.command()
@shell_flags
def shell(**flags: Any) -> None:
    """Run statements one by one, from a terminal or from standard input."""
    from mrflow.tools.shell import run_shell

    run_shell(keywords_of(flags))


@mrflow.command()
@click.argument("path", type=click.Path(readable=False))
@click.option("--using", metavar="FORMAT", help="As after USING, such as csv(header=false).")
@click.option("-n", "--rows", type=click.IntRange(0), default=10, help="How many rows to show.")
def describe(path: str, using: str | None, rows: int) -> None:
    """Show a file's format, schema and first rows."""
    from mrflow.cli import describing

    describing.describe(path, using, rows)


@mrflow.command("help")
@click.argument("words", nargs=-1)
def help_(words: tuple[str, ...]) -> None:
    """Explain a function, a statement or a format, or search for one."""
    from mrflow.tools.topics import help_on, named

    text = " ".join(words)
    if text in mrflow.commands and not named(text):
        dispatch([text, "--help"])
    else:
        click.echo(help_on(text).encode())


@mrflow.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change."
)
@click.option("--pig", is_flag=True, help="Read as Pig does. A .pig file implies it.")
def fmt(files: tuple[str, ...], check: bool, pig: bool) -> None:
    """Lay scripts out in one style, in place."""
    from mrflow.cli.formatting import format_files

    format_files(files, check, pig)


@mrflow.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Editors pass it.
def lsp() -> None:
    """Serve an editor, on standard input and output."""
    need("pygls", "lsp", "the language server")
    from mrflow.tools.server import server

    # Or the collector would rest for long, and then hold up an answer to go through the imports.
    gc.freeze()
    gc.set_threshold(10_000)
    server.start_io()


@mrflow.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes this command in a shell."""
    _complete(f"{shell}_source")


def _complete(instruction: str) -> None:
    from click.shell_completion import shell_complete

    shell_complete(mrflow, {}, "mrflow", _COMPLETING, instruction)


def dispatch(arguments: Sequence[str]) -> None:
    """In place of click's `main`, which has its own ideas of Ctrl-C and of a closed pipe."""
    if not arguments and (instruction := os.environ.get(_COMPLETING)):
        _complete(instruction)
        return
    if arguments and _WITHOUT_A_COMMAND.fullmatch(arguments[0]):
        arguments = ["run", *arguments]
    try:
        with mrflow.make_context("mrflow", list(arguments)) as context:
            mrflow.invoke(context)
    except click.exceptions.Exit:  # After --help or --version.
        pass
    except click.exceptions.NoArgsIsHelpError as error:
        raise UsageError(f"name a command\n\n{error.format_message()}") from None
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "mrflow"
        raise UsageError(error.format_message(), f"see `{command} --help`") from None
