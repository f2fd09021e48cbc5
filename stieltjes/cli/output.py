"""Where a command's findings go, and in what form."""

import csv
import io
import json
import math
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import mpmath
import numpy as np
from typer import Option

from contour.tables import as_text
from stieltjes.cli.files import check_targets, replacing, source
from stieltjes.tables import Column, cells, flat

PICTURES = (".png", ".pdf", ".svg", ".eps", ".ps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")


class Report(NamedTuple):
    """What a command found."""

    subject: str
    columns: Sequence[Column]
    notes: Sequence[str] = ()
    """Sentences for people: under the table, or on standard error beside CSV."""
    facts: Mapping[str, Any] = {}
    """The same for programs, in JSON."""
    hidden: Collection[str] = ()
    """Columns that only CSV and JSON have room for."""
    body: str = ""
    """What people see in place of the columns, if the result has a layout of its own."""


def columns_of(records: Sequence[Mapping[str, Any]]) -> list[Column]:
    """Rows as columns. One with complex values becomes NAME_real and NAME_imag."""
    columns = []
    for name in dict.fromkeys(key for record in records for key in record):
        values = [record.get(name) for record in records]
        if any(isinstance(x, complex | mpmath.mpc) for x in values):
            for part in ("real", "imag"):
                columns.append(Column(f"{name}_{part}", [getattr(x, part, None) for x in values]))
        else:
            columns.append(Column(name, values))
    return columns


@dataclass
class Outlet:
    """The options that say where a command's findings go."""

    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw a picture: .png, .pdf, .svg, ...")] = None
    format: Annotated[
        Literal["table", "csv", "json"] | None,
        Option(metavar="KIND", help="table (the default), or csv or json with every digit and error."),
    ] = None
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write the results here: .csv, .json or text.")
    ] = None
    figures: dict[Path, Any] = field(default_factory=dict, init=False)

    def check(self, *inputs: str | None, picture: Path | None = None) -> None:
        """Refuse a bad destination at once, so that no long computation is wasted."""
        images = [path for path in (self.plot, picture) if path]
        targets = [*images, self.output] if self.output else images
        check_targets(targets, [source(spec)[0] for spec in inputs if spec])
        for path in images:
            if path.suffix.lower() not in PICTURES:
                raise ValueError(
                    f"the name of a picture must end in one of {' '.join(PICTURES)}, unlike {path}"
                )
            if not find_spec("matplotlib"):
                raise ValueError("pictures need matplotlib: pip install matplotlib")

    def axes(self, path: Path, size: tuple[float, float] | None = None) -> Any:
        """Axes whose figure is saved with the report. Without pyplot, no window system is involved."""
        from matplotlib.figure import Figure

        from stieltjes.plots import SIZE

        self.figures[path] = Figure(size or SIZE, layout="constrained")
        return self.figures[path].add_subplot()

    def send(self, report: Report, digits: int | None = None) -> None:
        kind = self.format or (self.output.suffix.lower().removeprefix(".") if self.output else "table")
        text = {"csv": _csv, "json": _json}.get(kind, _table)(report, digits)
        with ExitStack() as drafts:  # No file is replaced until all of them are written.
            for path, figure in self.figures.items():
                figure.savefig(drafts.enter_context(replacing(path)), dpi=200)
            if self.output:
                drafts.enter_context(replacing(self.output)).write_text(text, encoding="utf-8")
        if not self.output:
            if isinstance(sys.stdout, io.TextIOWrapper):  # A legacy code page has no ± or →.
                sys.stdout.reconfigure(errors="backslashreplace")
            print(text, end="", flush=True)
        if kind == "csv" and report.notes:
            print(*report.notes, sep="\n", file=sys.stderr)


def _table(report: Report, digits: int | None) -> str:
    shown = [column for column in report.columns if column.name not in report.hidden]
    table = report.body or as_text(cells(shown, digits))
    return "\n\n".join(filter(None, [report.subject, table, "\n".join(report.notes)])) + "\n"


def _csv(report: Report, digits: int | None) -> str:
    table, text = _plain(flat(report.columns), digits), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([table, *zip(*table.values(), strict=True)])
    return text.getvalue()


def _json(report: Report, digits: int | None) -> str:
    document = {"subject": report.subject, **report.facts, "columns": flat(report.columns)}
    return json.dumps(_plain(document, digits), indent=2, allow_nan=False) + "\n"


def _plain(x: Any, digits: int | None) -> Any:
    """x in JSON's own types. What a float64 cannot hold, or JSON cannot spell, becomes a string."""
    if isinstance(x, np.ndarray | np.generic):
        x = x.tolist()
    if isinstance(x, dict):
        return {key: _plain(value, digits) for key, value in x.items()}
    if isinstance(x, list | tuple):
        return [_plain(value, digits) for value in x]
    if isinstance(x, complex | mpmath.mpc):
        return _plain({"real": x.real, "imag": x.imag}, digits)
    if isinstance(x, Fraction):
        with mpmath.workdps((digits or 0) + 30):
            return mpmath.nstr(mpmath.mpmathify(x), digits + 20) if digits else float(x)
    if isinstance(x, float | mpmath.mpf) and not -math.inf < x < math.inf:
        return "Infinity" if x > 0 else "-Infinity" if x < 0 else None
    if isinstance(x, mpmath.mpf):
        return mpmath.nstr(x, max(digits or 0, math.ceil(x.bc * math.log10(2))) + 1)
    return x
