"""The examples as jobs that any test or benchmark can run, and then compare between two runs."""

import io
import runpy
from dataclasses import dataclass, field
from pathlib import Path

import mrflow

FOLDER = Path(__file__).parents[2] / "examples"
DATA = FOLDER / "data"


def make_data(folder: Path, scale: int) -> Path:
    """Inputs for every example. Their size grows with the scale, but for the images."""
    runpy.run_path(str(FOLDER / "make_data.py"))["make"](folder, scale)
    return folder


@dataclass(frozen=True)
class Example:
    name: str
    path: str
    loader: str | None  # Reads what it stores. None if it only dumps.
    inputs: dict[str, str] = field(default_factory=lambda: {"data": "{}"})
    stored_at: str = ""  # Follows `out`, if that is a folder of several outputs.

    @property
    def script(self) -> Path:
        return FOLDER / self.path

    def params(self, data: Path | str, out: Path | str) -> dict[str, str]:
        """Either may be a URL. A name for `out` without an extension gives a folder of parts."""
        target = {"out": str(out)} if self.loader else {}
        return {name: text.format(data) for name, text in self.inputs.items()} | target

    def arguments(self, data: Path | str, out: Path | str) -> list[str]:
        """For the `mrflow` command."""
        pairs = self.params(data, out).items()
        return ["run", str(self.script), *(a for k, v in pairs for a in ("-p", f"{k}={v}"))]

    def stored(self, out: Path | str) -> list[tuple]:
        params = {"out": f"{out}{self.stored_at}", "folder": str(self.script.parent)}
        return mrflow.query(
            f"r = LOAD '$out' USING {self.loader};", params=params, workers=0
        ).rows()

    def answer(self, out: Path | str, stdout: str) -> list[str]:
        """Equal for any two correct runs: in no order of theirs, and without their rounding."""
        rows = self.stored(out) if self.loader else []
        texts = [repr([f"{v:.7g}" if isinstance(v, float) else v for v in row]) for row in rows]
        return sorted([*texts, *io.StringIO(stdout)])


EXAMPLES = {
    example.name: example
    for example in (
        Example("word_count", "word_count.mrf", None, {"docs": "{}/pages"}),
        Example("average_income", "average_income.mrf", None),
        Example("word_probability", "word_probability.mrf", "csv()"),
        Example("inverted_index", "inverted_index.mrf", "jsonl()"),
        Example("tf_idf", "tf_idf.mrf", "csv()"),
        Example("pagerank_rounds", "pagerank_rounds.mrf", "csv()"),
        Example("pagerank", "pagerank.mrf", "csv()"),
        Example("components", "components.mrf", "csv()"),
        Example("fleet_health", "fleet_health.mrf", "csv()"),
        Example("web_report", "web_report.mrf", "text()", stored_at="/*.csv"),
        Example("k_means", "k_means.mrf", "jsonl()"),
        Example("minhash", "minhash/dedupe.mrf", "jsonl()"),
        Example("sessions", "sessions/sessions.mrf", "csv()"),
        Example("terasort", "terasort/sort.mrf", "records(100)"),
        Example("satellite", "satellite/stitch.mrf", "protobuf('$folder/tile.proto', 'Tile')"),
    )
}
