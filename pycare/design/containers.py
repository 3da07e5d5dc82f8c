"""Sparse matrices, AnnData and PLINK files as a Matrix, with their names and no dense copy."""

import sys
from csv import QUOTE_NONE
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import Bed, H5ad, Sparse, is_sparse, open_h5ad
from pycare.core.dependencies import import_extra
from pycare.core.errors import AssumptionWarning, InputError, ReadingNote, listing, warn
from pycare.core.options import option
from pycare.core.types import Data


def is_container(data: Data) -> bool:
    if isinstance(data, str | PathLike):
        return Path(data).suffix.lower() in (".bed", ".h5ad")
    return isinstance(data, Matrix) or is_sparse(data) or _is_anndata(data) or _is_bed(data)


def container_matrix(data: Data) -> Matrix:
    matrix = _unchecked_matrix(data)
    if matrix.source.dtype.kind not in "biuf":
        raise InputError(f"the matrix must hold real numbers, not {matrix.source.dtype}")
    if matrix.column_labels is not None and not matrix.names.is_unique:
        repeated = matrix.names[matrix.names.duplicated()].unique()
        remedy = "" if isinstance(matrix.source, Bed) else "; see AnnData's var_names_make_unique"
        raise InputError(f"duplicate column names: {listing(repeated)}{remedy}")
    return matrix


def _unchecked_matrix(data: Data) -> Matrix:
    if isinstance(data, Matrix):
        return data
    if is_sparse(data):
        return Matrix(Sparse.of(data if data.ndim == 2 else data.reshape(-1, 1)))
    if _is_anndata(data):
        return _anndata_matrix(data)
    if _is_bed(data):
        return bed_matrix(data)
    path = Path(data)
    return bed_matrix(open_plink(path)) if path.suffix.lower() == ".bed" else read_h5ad(path)[0]


def _is_anndata(data: Data) -> bool:
    anndata = sys.modules.get("anndata")
    return anndata is not None and isinstance(data, anndata.AnnData | anndata.Raw)


def _is_bed(data: Data) -> bool:
    return "bed_reader" in sys.modules and isinstance(data, sys.modules["bed_reader"].open_bed)


def _anndata_matrix(data: Any) -> Matrix:
    if getattr(data, "is_view", False):  # its X would be a copy, and its positions are private
        whole = _anndata_matrix(data._adata_ref)  # noqa: SLF001
        rows = np.arange(whole.shape[0])[data._oidx].ravel()  # noqa: SLF001
        columns = np.arange(whole.shape[1])[data._vidx].ravel()  # noqa: SLF001
        return whole.take(rows=rows, columns=columns)
    x = data.X
    if x is None:
        raise InputError("the AnnData has no X: set it to the layer that you mean")
    if x.shape != data.shape:  # as for a part of a backed raw
        raise InputError(f"the AnnData has the shape {data.shape}, but its X has {x.shape}")
    if type(element := getattr(x, "group", x)).__module__.startswith("h5py"):
        x = H5ad.of(element)
    if isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(np.float64), np.nan)
    return Matrix(Sparse.of(x) if is_sparse(x) else x, data.obs_names, data.var_names)


def read_h5ad(path: Path, layer: str | None = None) -> tuple[Matrix, pd.DataFrame, list[str]]:
    """The file's X or one layer, which stays on disk; its obs; and its layers, "raw" among them.

    anndata's own read_h5ad loads every layer, even when it is backed.
    """
    _require_file(path)
    read = import_extra("anndata.io", "anndata").read_elem
    try:
        with open_h5ad(path) as file:
            keys = {"raw": "raw/X"} if "raw/X" in file else {}
            keys |= {name: f"layers/{name}" for name in file.get("layers", ())}
            key = "X" if layer is None else keys.get(layer)
            store = H5ad.of(file[key]) if key and key in file else None
            obs, var = read(file["obs"]), read(file["raw/var" if key == "raw/X" else "var"])
    except Exception as error:  # anndata and h5py have many kinds
        raise InputError(f"{path.name!r} is no AnnData file that can be read: {error}") from error
    if store is None:
        choice = f": {option('layer')} must be one of {listing(keys)}" if keys else ""
        raise InputError(f"{path.name!r} has no {'X' if layer is None else repr(layer)}{choice}")
    if not isinstance(obs, pd.DataFrame):
        raise InputError(f"{path.name!r} has an early layout: read and write it again with anndata")
    if store.shape != (len(obs), len(var)):
        raise InputError(f"the shape of {key} in {path.name!r} is not that of its obs and var")
    names = var.index
    if not names.is_unique:
        repeated = listing(names[names.duplicated()].unique())
        warn(f"{path.name!r} repeats the names {repeated}, which get -1, -2 and so on", ReadingNote)
        names = import_extra("anndata.utils", "anndata").make_index_unique(names)
    return Matrix(store, obs.index, names), obs, list(keys)


def open_plink(path: Path) -> Any:
    """bed-reader would want tabs in the .bim, and would cut a line at #, so pandas reads these."""
    for part in (path, path.with_suffix(".bim"), path.with_suffix(".fam")):
        _require_file(part)
    open_bed = import_extra("bed_reader", "plink").open_bed
    try:
        fam, bim = _fields(path.with_suffix(".fam")), _fields(path.with_suffix(".bim"))
        properties = {"fid": fam[0], "iid": fam[1], "chromosome": bim[0], "sid": bim[1]}
        properties |= {"allele_1": bim[4], "allele_2": bim[5]}
        properties["bp_position"] = bim[3].astype(float).astype(np.int32)  # R writes 1e+05
        reader = open_bed(path.resolve(), properties=properties)
        reader.read(np.s_[:1, :1])  # which compares the sizes of the three files
    except ValueError as error:
        raise InputError(f"{path.name!r} cannot be read as a PLINK file: {error}") from error
    if (excluded := reader.bp_position < 0).any():
        warn(
            f"PLINK leaves out a variant whose position is negative, but {path.name!r} is read "
            f"with {listing(reader.sid[excluded])}",
            AssumptionWarning,
        )
    return reader


def _fields(path: Path) -> list[Any]:
    """The six columns of a .fam or a .bim."""
    table = pd.read_csv(
        path, sep=r"\s+", header=None, dtype=object, na_filter=False, quoting=QUOTE_NONE
    )
    if table.shape[1] < 6 or (table[5] == "").any():
        raise ValueError(f"a line of {path.name!r} has fewer than six fields")
    return [table[j].to_numpy(str) for j in range(6)]


def bed_matrix(reader: Any) -> Matrix:
    """Rows are named by IID. Variants that share an id, such as ".", are named by their place."""
    names = pd.Index(reader.sid)
    matrix = Matrix(Bed.of(reader), pd.Index(reader.iid), names)
    if names.is_unique:
        return matrix
    parts = reader.chromosome, reader.bp_position, reader.allele_1, reader.allele_2
    places = [":".join(map(str, variant)) for variant in zip(*parts, strict=True)]
    return replace(matrix, column_labels=names.where(~names.duplicated(keep=False), places))


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r}")
