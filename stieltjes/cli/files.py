"""Reading arrays, and writing files whole or not at all."""

import gzip
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from stieltjes.laws.protocol import MAX_SAMPLE

MAX_ENTRIES = MAX_SAMPLE**2
"""The most numbers in one array."""
_CONVERSIONS = {
    (".csv", ".tsv", ".txt", ".dat"): "numpy.loadtxt or pandas.read_csv",
    (".mat",): "scipy.io.loadmat",
    (".xls", ".xlsx", ".ods"): "pandas.read_excel",
    (".h5", ".hdf5"): "h5py",
    (".parquet",): "pandas.read_parquet",
}


def source(spec: str) -> tuple[Path, str]:
    """The file in FILE or FILE.npz:NAME, and the name if there is one."""
    file, _, name = spec.rpartition(":")
    return (Path(file), name) if file.lower().endswith(".npz") else (Path(spec), "")


def load(spec: str, default: str = "", *, sparse: bool = False) -> Any:
    """The array in a .npy, .npz or Matrix Market file. Nothing is ever unpickled.

    Args:
        spec: FILE, or FILE.npz:NAME for one array of several.
        default: The name to take from an archive if `spec` gives none.
        sparse: Leave a sparse matrix sparse.
    """
    path, name = source(spec)
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    readers = {".npy": _npy, ".npz": lambda path: _npz(path, name or default), ".mtx": _mtx, ".mm": _mtx}
    if suffix not in readers:
        reader = next((how for kinds, how in _CONVERSIONS.items() if suffix in kinds), "its own library")
        raise ValueError(
            f"{path} is not a .npy, .npz or Matrix Market (.mtx) file. To convert it, read it with {reader}"
            " and write it with numpy.save, or with numpy.savez for several arrays."
        )
    try:
        array = readers[suffix](path)
        if not (sparse or isinstance(array, np.ndarray)):
            _check_size(math.prod(array.shape))
            array = array.toarray()
    except Exception as failure:  # Damage surfaces as errors of zipfile, zlib, tokenize, gzip and more.
        raise ValueError(f"cannot read {path}: {failure}") from failure
    return array


def vector(array: Any) -> Any:
    """A single row or column as a 1-D array, since Matrix Market has no vectors. Others are left alone."""
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


def _check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise ValueError(f"it has {entries:,} entries, and the limit is {MAX_ENTRIES:,}")


def _npy(path: Path) -> Any:
    mapped = np.lib.format.open_memmap(path, mode="r")
    _check_size(mapped.size)
    return np.array(mapped)


def _npz(path: Path, name: str) -> Any:
    with ZipFile(path) as members:
        _check_size(sum(member.file_size for member in members.infolist()) // 8)
    with np.load(path, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            from scipy.sparse import load_npz

            return load_npz(path)
        if not name and len(archive) == 1:
            (name,) = archive
        if name not in archive:
            lack = f"it has no array {name}" if name else "name one array"
            raise ValueError(
                f"{lack}. It holds {', '.join(archive) or 'nothing'}; write {path}:NAME to choose"
            )
        return archive[name]


def _mtx(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    rows, columns, entries, layout, _, symmetry = mminfo(path)
    _check_size(max(rows, columns, entries))
    # SciPy quietly reads 2,5 as 2 and Fortran's 1.0D+03 as 1, and fills a triangle that is cut short with 0.
    count = -1  # The first line that is no comment holds the sizes.
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        for number, line in enumerate(lines, 1):
            if (words := line.strip()) and not words.startswith(b"%"):
                count += 1
                if words.translate(None, b"0123456789eE+-. \t"):
                    raise ValueError(f"line {number} has {words[:60]!r}, but numbers must look like 2.5e+03")
    if layout == "array" and symmetry == "symmetric" and count != rows * (rows + 1) // 2:
        raise ValueError(f"its {count} entries do not fill the triangle of a {rows} by {rows} matrix")
    return mmread(path, spmatrix=False)


def check_targets(targets: list[Path], inputs: list[Path]) -> None:
    """Refuse, before any work is done, a file that could not or must not be written."""
    if len({os.path.realpath(target) for target in targets}) < len(targets):
        raise ValueError("two outputs have the same file name")
    for target in targets:
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {target}: there is no directory {target.parent}")
        if target.exists() and not target.is_file():
            raise ValueError(f"cannot write {target}: it is not a regular file")
        if target.exists() and any(os.path.exists(path) and target.samefile(path) for path in inputs):
            raise ValueError(f"{target} is an input, and will not be overwritten")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise ValueError(f"cannot write {target}: permission denied")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `target` in one step if the block succeeds."""
    real = target.resolve()
    with tempfile.TemporaryDirectory(prefix=".stieltjes-", dir=real.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        draft.replace(real)
