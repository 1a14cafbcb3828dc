"""The flags that commands share, and their values in, a script and `Options` out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from mrflow.errors import UsageError
from mrflow.grammar.source import Source
from mrflow.options import FORMATS, Options, read_options
from mrflow.session.preparation import source_of

Command = TypeVar("Command", bound=Callable[..., None])

_LOCAL_MODES = ("local", "tez_local", "spark_local")
_PIG_SWITCHES = ("-F", "-stop_on_failure", "-M", "-no_multiquery", "-b", "-brief", "-w", "-warning")
_PIG_LOG_FLAGS = ("-l", "-logfile", "-4", "-log4jconf", "-d", "-debug")


def _together(*flags: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


def _flag(*names: str, help: str, value: str | None = None, **settings: Any) -> Any:
    """One that takes a `value`, which `read_options` checks, or else a switch."""
    settings |= {"is_flag": True} if value is None else {"metavar": value}
    return click.option(*names, help=help, **settings)


_dialect_flags = _together(
    _flag("-p", "--param", value="NAME=VALUE", multiple=True, help="Fill in $NAME."),
    _flag(
        *("--param-file", "-param_file", "-m", "param_files"),
        value="FILE",
        multiple=True,
        help="Read NAME = VALUE lines.",
    ),
    _flag("--pig", help="Behave as Pig does. A .pig file implies it."),
    _flag("-param", "pig_param", value="NAME=VALUE", multiple=True, help="Pig's -p."),
    _flag("-x", "-exectype", "mode", value="local", help="Pig's mode. It implies --pig."),
    # These steer Pig's own logs and jobs, and change no row.
    click.option(*_PIG_SWITCHES, "ignored", is_flag=True, hidden=True, expose_value=False),
    click.option(*_PIG_LOG_FLAGS, "ignored_value", hidden=True, expose_value=False),
)

script_flags = _together(
    click.argument("script", required=False, type=click.Path(readable=False)),
    _flag("-c", "-e", "-execute", "text", value="TEXT", help="The script itself, not a file."),
    _flag("-f", "-file", "file", value="SCRIPT", help="Pig's way to name the script."),
    _dialect_flags,
)

plan_flags = _together(
    _flag("--seed", value="N", help="Draw the same random numbers in every run."),
    _flag("--no-optimize", help="Turn off every rule of the optimizer."),
    _flag("--without", value="RULE", multiple=True, help="Turn off one rule."),
    _flag("--workers", value="N", help="Worker processes; 0 runs in this process."),
    _flag("--memory", value="SIZE", help="The budget of the whole run, such as 2GB."),
    _flag("--cache", value="DIR", help="Reuse the work of earlier runs, which is kept here."),
)

run_flags = _together(
    _flag("--overwrite", help="Replace targets that exist."),
    _flag("--format", value="|".join(FORMATS), help="How DUMP prints rows."),
    _flag("--split-size", value="SIZE", help="Input for one task, such as 32MB."),
    _flag("--work-dir", value="DIR", help="Where intermediate files go."),
    _flag("--max-bad-records", value="N", help="Skip up to N bad records."),
    _flag("--bad-records", value="FILE", help="Keep the bad records, as JSON lines."),
    _flag("--task-timeout", value="SECONDS", help="End a task that takes longer."),
    _flag("--resume", help="Continue the script's last unfinished run."),
    _flag("--cache-size", value="SIZE", help="The most that the cache keeps. By default 10GB."),
    _flag("--cluster", value="ADDRESS", help="Run the tasks on this Dask scheduler."),
    _flag("--stats", value="FILE", help="Write the run's statistics, as JSON."),
    _flag("--report", value="FILE", help="Write the status page, as one HTML file."),
    _flag("--ui", help="Serve the status page on this machine, while the run goes on."),
    _flag("--notify", value="URL", multiple=True, help="Tell this Apprise URL how the run ended."),
    _flag("--profile", help="Show the time spent in each Python function."),
    _flag("-q", "--quiet", help="Print only errors, warnings and bad records."),
)


shell_flags = _together(_dialect_flags, plan_flags, run_flags)


def keywords_of(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The options as the Python API takes them."""
    given = {name: value for name, value in flags.items() if name not in ("script", "file", "text")}
    if (mode := given.pop("mode")) is not None and mode.lower() not in _LOCAL_MODES:
        hint = "use `-x local`; --cluster runs a script on several machines"
        raise UsageError(f"mrflow has no mode `{mode}`", hint)
    given["pig"] = given["pig"] or mode is not None
    from_pig = {name: _unquoted(value) for name, value in _pairs(given.pop("pig_param")).items()}
    given["params"] = from_pig | _pairs(given.pop("param"))
    read_options(given, lambda name: f"--{name.replace('_', '-')}")
    return given


def script_and_options(flags: Mapping[str, Any]) -> tuple[Source, Options]:
    options = read_options(keywords_of(flags))
    files = [Path(file) for file in (flags["script"], flags["file"]) if file is not None]
    if len(files) + (flags["text"] is not None) != 1:
        raise UsageError("name one script: a file, or -c TEXT")
    return source_of(files[0]) if files else Source(flags["text"]), options


def _pairs(arguments: Iterable[str]) -> dict[str, str]:
    pairs = {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if not (name.strip() and equals):
            raise UsageError(f"a parameter is NAME=VALUE, not `{argument}`")
        pairs[name.strip()] = value
    return pairs


def _unquoted(value: str) -> str:
    """Pig drops the quotes around a value, and its users' shell scripts count on that."""
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if quoted else value
