"""Arrays come from each supported format, and files are written whole or not at all."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from stieltjes.cli.files import replacing

MATRIX = np.array([[2.0, 1.0], [1.0, 2.0]])  # Its eigenvalues are 1 and 3.


@pytest.fixture
def saved(run):
    np.save("a.npy", MATRIX)
    np.save("row.npy", np.array([1, 3], dtype=">i2"))
    np.savez("one.npz", MATRIX)
    np.savez_compressed("two.npz", C=MATRIX, other=[5])
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(MATRIX))
    scipy.io.mmwrite("dense.mtx", MATRIX)
    scipy.io.mmwrite("column.mtx", [[1], [3]])
    scipy.io.mmwrite("sparse.mtx", scipy.sparse.coo_array(MATRIX))
    Path("packed.mtx.gz").write_bytes(gzip.compress(Path("sparse.mtx").read_bytes()))


MATRICES = ["a.npy", "one.npz", "two.npz:C", "sparse.npz", "dense.mtx", "sparse.mtx", "packed.mtx.gz"]


@pytest.mark.parametrize("spec", [*MATRICES, "row.npy", "column.mtx"])
def test_every_format_gives_the_same_population(run, saved, spec):
    value = run(f"functional z^2 --c 0.5 --population {spec} --format json").json["columns"]["value"]
    assert value == pytest.approx([5 + 0.5 * 2**2])  # E t² + c (E t)²


@pytest.mark.parametrize("spec", MATRICES)
def test_every_format_gives_the_same_matrix(run, saved, spec):
    assert run(f"functional z^3 --matrix {spec} --format json").json["columns"]["value"] == pytest.approx(
        [14]
    )


class Trap:
    """Unpickling this makes a directory."""

    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_nothing_is_unpickled(run, save, name):
    save(name, np.array([Trap()]))
    assert "cannot read" in run(f"density --c 1 --population {name}").refusal
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", ["a.npy", "one.npz", "sparse.mtx", "packed.mtx.gz"])
@pytest.mark.parametrize("kept", [0, 0.4, 0.9])
def test_a_truncated_file_is_refused(run, saved, name, kept):
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(len(whole) * kept)])
    assert f"cannot read {name}" in run(f"density --c 1 --population {name}").refusal


@pytest.mark.parametrize(
    "header", ["coordinate real general\n90000 90000 1\n1 1 1", "array real general\n90000 90000\n1"]
)
def test_a_huge_matrix_is_refused_before_it_is_made(run, header):
    Path("a.mtx").write_text(f"%%MatrixMarket matrix {header}\n")
    assert "the limit is" in run("density --c 1 --population a.mtx").refusal


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("general\n1 1\n2,5", "line 3"),
        ("general\n1 1\n1.0D+03", "line 3"),
        ("symmetric\n2 2\n2\n0", "triangle"),
    ],
)
def test_what_scipy_would_misread_is_refused(run, body, reason):
    Path("a.mtx").write_text(f"%%MatrixMarket matrix array real {body}\n")
    assert reason in run("density --c 1 --population a.mtx").refusal


def test_messages_say_how_to_go_on(run, saved):
    Path("a.csv").write_text("1,3\n")
    assert "numpy.save" in run("density --c 1 --population a.csv").refusal
    assert "holds C, other" in run("density --c 1 --population two.npz").refusal
    assert "--labels is needed" in run("curve --data a.npy --counts 1").refusal


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_not_overwritten_under_any_name(run, saved, link):
    before = Path("two.npz").read_bytes()
    link("two.npz", "alias.png")
    for target in ("--output ./two.npz", "--output alias.png", "--plot alias.png"):
        assert "is an input" in run(f"density --c 1 --population two.npz:C {target}").refusal
    assert Path("two.npz").read_bytes() == before


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "a.csv"
    target.write_text("old")

    def write():
        with replacing(target) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_suffix_of_the_output_chooses_its_format(run):
    assert run("density --c 1 --x 4 --output a.csv").out == ""
    assert Path("a.csv").read_text() == "x,pdf,cdf\n4.0,0.0,1.0\n"
