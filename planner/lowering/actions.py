"""What a lowered script is: actions for the caller to carry out, in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from mrflow.grammar.diagnostics import Diagnostic
from mrflow.planner.nodes import Keep, Node, Store
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Site
from mrflow.runtime.io.base import Output


@frozen
class Compute:
    """Outputs that are planned together, so that they share scans and run side by side."""

    outputs: tuple[Store | Keep, ...]


@frozen
class Dump:
    """Shows rows that an earlier `Compute` has kept."""

    keep: Keep
    zone: str = "UTC"  # In which Pig shows times.


@frozen
class Describe:
    """Prints the text of a DESCRIBE."""

    text: str


@frozen
class Explain:
    """Prints the plans and the jobs that these steps would run, or writes them to a path."""

    steps: tuple[Compute, ...]
    site: Site
    style: str = "text"
    out: str | None = None


@frozen
class Illustrate:
    """Shows a few rows of each relation on the way to one; an earlier `Compute` has kept them."""

    samples: tuple[Keep, ...]  # The `alias` of each is its heading.


@frozen
class FileCommand:
    """A command of `mrflow.file_commands`, such as `rmf`, with paths that are already resolved."""

    command: str
    arguments: tuple[str, ...]
    site: Site


@frozen
class Shell:
    """A command for `sh -c`, to run in a folder or else the current one."""

    command: str
    folder: str | None
    site: Site


Action = Compute | Dump | Describe | Explain | Illustrate | FileCommand | Shell


@frozen
class Script:
    actions: tuple[Action, ...]
    kept: dict[str, Keep]  # What the caller asked for, by alias. The last `Compute` has them.
    latest: Node | None  # The last relation or table, for explaining a script with no output.
    warnings: tuple[Diagnostic, ...]
    # The outputs whose targets no earlier command could remove, and so must not exist at the start.
    untouched: tuple[Output, ...] = ()
    aliases: Mapping[str, Node] = field(default_factory=dict)  # As they stand at the end.
