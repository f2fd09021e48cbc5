"""The sessions in the manual's page on the command line show what the commands print."""

import doctest
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[3] / "docs" / "command-line.md").read_text(encoding="utf-8")
SESSIONS = dict(re.findall(r"^\$ stieltjes (.*)\n((?:(?![$`]).*\n)*)", PAGE, re.MULTILINE))


@pytest.mark.parametrize("words", SESSIONS)
def test_the_page_shows_what_is_printed(run, words):
    printed = run(words).out
    assert doctest.OutputChecker().check_output(
        SESSIONS[words], printed, doctest.ELLIPSIS | doctest.DONT_ACCEPT_BLANKLINE
    ), printed
