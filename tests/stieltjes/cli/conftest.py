"""Runs the command line in this process, in an empty directory."""

import json
import shlex
from typing import NamedTuple

import pytest

from stieltjes.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not valid JSON"))

    @property
    def refusal(self):
        """The message, once it is known to be one line, with a failing status and no output."""
        assert self.status >= 2
        assert self.out == ""
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words: Run(main(shlex.split(words)), *capsys.readouterr())
