"""A table from a file of any kind, which its ending tells."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from pycare.core.dependencies import import_extra
from pycare.core.errors import AssumptionWarning, InputError, listing, warn
from pycare.core.limits import check_memory
from pycare.core.options import as_list, locate, option
from pycare.design.containers import container_matrix, open_plink, read_h5ad
from pycare.design.frames import non_numeric_columns, require_frame, with_columns
from pycare.files.contents import (
    Contents,
    Layout,
    as_factor,
    interpreted,
    note,
    point_out_design,
    reporting_damage,
    spelling_among,
    stacked_imputations,
    with_gaps,
)
from pycare.files.delimited import read_delimited
from pycare.files.labelled import read_labelled
from pycare.files.r_objects import read_r_object
from pycare.files.workbooks import read_workbook

_WORKBOOKS, _R_FILES = (".xlsx", ".xlsm"), (".rds", ".rdata", ".rda")
_UNREADABLE = (".xls", ".xlsb", ".ods", ".sas7bdat", ".xpt", ".feather", ".pgen")
# The options that choose a part of a file, and the files that have such parts.
_PARTS = {
    "sheet": ("an xlsx", _WORKBOOKS),
    "frame": ("an .RData or .rds", _R_FILES),
    "layer": ("an .h5ad", (".h5ad",)),
}


def read_table(
    path: str | PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    encoding: str | None = None,
    na: str | float | Iterable[str | float] = (),
    factor: str | Iterable[str] = (),
    sheet: str | None = None,
    frame: str | None = None,
    layer: str | None = None,
) -> pd.DataFrame:
    """Read a file as the ``pycare`` command does.

    Each assumption gets a `ReadingNote`. What the file declares and a frame cannot apply, such as
    a weight or a filter, gets an `AssumptionWarning`.

    Parameters
    ----------
    path
        Text such as CSV, or a file of Excel, SPSS, Stata, R, Parquet, AnnData or PLINK. Its ending
        tells which.
    sep, decimal, encoding
        The separator, the decimal mark and the encoding of text; by default as detected.
    skip_rows, header_rows
        The lines above the header, and the rows of the header itself, of which the first holds
        the names; by default as detected.
    na
        Further values that mark a gap in any column, or the value labels of such codes.
    factor
        The columns to read as categories. Value labels then name their levels.
    sheet, frame, layer
        The part to read: a workbook's sheet, an R file's frame or matrix, or an AnnData's layer
        or ``"raw"``.

    Returns
    -------
    DataFrame
        Row names are its index; without them, rows count from 1. Display labels, which summaries
        and plots show, are in ``attrs["labels"]``. An AnnData gives ``obs`` beside a dense ``X``;
        to keep a large ``.h5ad`` or ``.bed`` on disk, pass its path to a model as X.

    Examples
    --------
    >>> import pathlib, tempfile, pycare
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "survey.csv")
    ...     _ = path.write_text("price;liking\\n2,5;4\\n-99;5\\n")
    ...     pycare.read_table(path, sep=";", decimal=",", na=-99)
       price  liking
    1    2.5       4
    2    NaN       5

    References
    ----------
    The manual's page on the command lists what each format can declare, and what becomes of it.
    """
    marks, factors = [str(mark) for mark in as_list(na)], as_list(factor)
    layout = Layout(sep, decimal, skip_rows, header_rows, encoding, sheet, frame, layer, marks)
    contents = read_contents(Path(path), replace(layout, factors=factors))
    names = contents.frame.columns
    spelt = [spelling_among(name, names) for name in factors]
    levels = names[locate(names, spelt, "factor", positions=False)]
    table = interpreted(contents, names.drop(levels))
    point_out_design(contents, dict.fromkeys(contents.design))
    if copies := stacked_imputations(contents.frame):
        warn(
            f"the rows are several imputations of the same data, which {copies!r} tells apart: "
            "pass a frame of each to RelativeImportance.from_imputations",
            AssumptionWarning,
        )
    coded = {name: as_factor(table[name], contents.value_labels.get(name)) for name in levels}
    table = with_columns(table, coded)
    if (stored := contents.stored) is not None:
        n, p = stored.shape
        check_memory(n * p, f"a frame of {n:,} x {p:,} values", "pass the path to a model as X")
        values = pd.DataFrame(stored.read(), stored.index, stored.names, copy=False)
        table = require_frame(pd.concat([table.set_axis(stored.index), values], axis=1), "the file")
    if contents.labels:
        table.attrs["labels"] = dict(contents.labels)
    return table


def parts_of(path: Path | None) -> set[str]:
    """The options that can choose a part of this file."""
    return {part for part, (_, ends) in _PARTS.items() if path and path.suffix.lower() in ends}


def check_parts(path: Path | None, layout: Layout) -> None:
    for part, (kind, _) in _PARTS.items():
        if getattr(layout, part) is not None and part not in parts_of(path):
            raise InputError(f"{option(part)} needs {kind} file")


def read_contents(path: Path, layout: Layout) -> Contents:
    """Row names become the index; without them, rows count from 1."""
    check_parts(path, layout)
    ending = ".parquet" if path.is_dir() else path.suffix.lower()
    if not path.exists():
        raise InputError(f"there is no file {str(path)!r}")
    if ending in _UNREADABLE:
        other = "PLINK's .bed" if ending == ".pgen" else "xlsx or CSV"
        raise InputError(f"{ending} files cannot be read: save {path.name!r} as {other}")
    if ending not in _TYPED_READERS:
        return (read_workbook if ending in _WORKBOOKS else read_delimited)(path, layout)
    contents = _TYPED_READERS[ending](path, layout)
    if not len(contents.frame):
        raise InputError("the file has no rows")
    frame = require_frame(contents.frame, "the file").rename(columns=str)
    return with_gaps(replace(contents, frame=require_frame(frame, "the file")))


def _read_parquet(path: Path, layout: Layout) -> Contents:
    """A file, or a folder of them, whose subfolders such as site=A give a factor."""
    import_extra("pyarrow", "parquet")
    if (path / "_delta_log").exists():
        raise InputError(
            f"{path.name!r} is a Delta table, whose files hold deleted rows: export it"
        )
    if path.is_dir() and not any([*path.rglob("*.parquet"), *path.rglob("*.pq")]):
        raise InputError(f"{path.name!r} is a folder, and holds no .parquet file")
    with reporting_damage(path):
        frame = pd.read_parquet(path)
    labels, frame.attrs = frame.attrs.get("labels", {}), {}
    decimals = [
        name for name in non_numeric_columns(frame) if infer_dtype(frame[name]) == "decimal"
    ]
    frame = with_columns(frame, {name: frame[name].astype(float) for name in decimals})
    if frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame))):
        frame.index = pd.RangeIndex(1, len(frame) + 1)
    return Contents(frame, layout, labels=labels)


def _read_anndata(path: Path, layout: Layout) -> Contents:
    matrix, obs, layers = read_h5ad(path, layout.layer)
    if layers and layout.layer is None:
        note(f"of {path.name!r}, X is read, and not {listing(layers)}", see="layer")
    if layout.na:
        note(f"{option('na')} marks no gaps in the matrix of {path.name!r}, where only NaN is one")
    return Contents(obs, layout, container_matrix(matrix))


def _read_plink(path: Path, layout: Layout) -> Contents:
    reader = open_plink(path)
    samples = pd.DataFrame(index=pd.MultiIndex.from_arrays([reader.fid, reader.iid]))
    return Contents(samples, layout, container_matrix(reader))


# For the files whose columns have types of their own. Any other is read as text.
_TYPED_READERS = {
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta"), read_labelled),
    **dict.fromkeys(_R_FILES, read_r_object),
    ".h5ad": _read_anndata,
    ".bed": _read_plink,
}
