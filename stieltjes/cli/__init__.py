"""The `stieltjes` command."""

import re
import sys
from collections.abc import Sequence

import typer

from contour import AccuracyError
from stieltjes.cli import learning, spectra
from stieltjes.cli.options import grouped

BAD_INPUT, INACCURATE = 2, 3
"""Exit statuses. 1 is for a check that finds a disagreement."""

app = typer.Typer(
    help="""Spectra of large random matrices, and the learning curves they predict, to any number of digits.

    \b
    Examples:
      stieltjes curve --c 0.5 --snr 4 --sigma2 0.1 --plot curve.png
      stieltjes functional "log(1+z)" --c 0.5 --digits 50
      stieltjes density --c 0.1 --population 1,3,7 --plot density.pdf
    """,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
)
app.command()(grouped(learning.curve))
app.command()(grouped(learning.sweep))
_MINUS = {"ignore_unknown_options": True}  # An expression may start with a minus sign.
app.command(context_settings=_MINUS)(grouped(spectra.functional))
app.command()(grouped(spectra.density))
app.command(context_settings=_MINUS)(grouped(spectra.check))
app.command(context_settings=_MINUS)(grouped(spectra.study))


def _with_options(message: str) -> str:
    """The library suggests keywords. Here they are options."""
    return re.sub(
        r"\b(digits|method|over|points|rtol|atol)=(?=(\w|\")?)",
        lambda m: f"--{m[1]}{' ' if m[2] else ''}",
        message,
    ).replace("t_max", "--t-max")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is one line on standard error."""
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        return typer.main.get_command(app).main(words, "stieltjes", standalone_mode=False) or 0
    except typer.TyperException as misuse:
        message, status = misuse.format_message(), BAD_INPUT
    except (ValueError, TypeError, OSError, MemoryError) as refusal:
        message, status = str(refusal) or "There is not enough memory.", BAD_INPUT
    except OverflowError as failure:
        message, status = f"A parameter is too large or too small for float64: {failure}.", BAD_INPUT
    except AccuracyError as failure:
        message, status = str(failure), INACCURATE
    print("stieltjes:", *_with_options(message).split(), file=sys.stderr)
    return status
