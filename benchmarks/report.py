"""Results as a Markdown table. A ratio is the first column's time over that column's."""

from collections.abc import Iterable
from statistics import geometric_mean

from benchmarks.measure import Figures, Result

_N_LOG_N = 4.4  # From a million rows to four million.


def print_suite(suite: str, results: Iterable[Result]) -> None:
    print(f"\n## {suite}")
    done: list[Result] = []
    for result in results:
        if not done or list(done[-1].figures) != list(result.figures):
            print(
                "\n" + _row("", *result.figures) + "\n" + _row(*["---"] * (len(result.figures) + 1))
            )
        ours, *others = result.figures.values()
        cells = (f"{_cell(each)} (**{ours.seconds / each.seconds:.2f}**)" for each in others)
        print(_row(result.name, _cell(ours), *cells), flush=True)
        done.append(result)
    if len(done) > 1:
        print()
        _print_overall(done)
        _print_growth(done)


def _print_overall(results: list[Result]) -> None:
    ours, *others = results[0].figures
    everywhere = [label for label in others if all(label in r.figures for r in results)]
    rivals = {label: [label] for label in everywhere}
    if {"duckdb", "polars"} <= set(everywhere):
        rivals["the faster of duckdb and polars"] = ["duckdb", "polars"]
    for name, labels in rivals.items():
        pairs = [
            (r.figures[ours].seconds, min(r.figures[label].seconds for label in labels))
            for r in results
        ]
        mean = geometric_mean(a / b for a, b in pairs)
        total = sum(a for a, _ in pairs) / sum(b for _, b in pairs)
        print(f"- against {name}: geometric mean {mean:.2f}, total {total:.2f}")
    if everywhere:  # The last rival is the fastest.
        ratios = sorted(((a / b, r.name) for (a, b), r in zip(pairs, results, strict=True)))
        print("- worst: " + ", ".join(f"{name} {ratio:.2f}" for ratio, name in ratios[:-6:-1]))


def _print_growth(results: list[Result]) -> None:
    """For cases at two sizes. The large one has four times the rows."""
    seconds = {r.name: next(iter(r.figures.values())).seconds for r in results}
    growth = {
        name.removesuffix(" small"): seconds[large] / time
        for name, time in seconds.items()
        if name.endswith(" small") and (large := name.removesuffix("small") + "large") in seconds
    }
    if growth:
        steep = [f"{name} {each:.1f}" for name, each in growth.items() if each > _N_LOG_N]
        print(f"- growth beyond n log n: {', '.join(steep) or 'none'}")


def _cell(figures: Figures) -> str:
    return f"{figures.seconds:.2f} s, {figures.peak_bytes / 1e6:.0f} MB"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
