"""Samples by their ids: the sheet that describes them, and a table that has a column for each."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, MissingDataWarning, listing, warn
from pycare.design.frames import non_numeric_columns, with_columns
from pycare.files.contents import (
    WHITE_SPACE,
    Contents,
    Layout,
    as_written,
    interpreted,
    note,
    spelling_among,
)
from pycare.files.reading import parts_of, read_contents

_PLINK_IDS = ("FID", "#FID", "IID", "#IID")
ID_COLUMNS = (0, *_PLINK_IDS)


def is_plink(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".bed"


def by_id(table: pd.DataFrame, path: Path, what: str = "sample") -> pd.DataFrame:
    """Indexed by PLINK's FID and IID, or else by the row names, or else by the first column."""
    plink = [each for name in _PLINK_IDS if (each := spelling_among(name, table)) in table]
    if any(name.upper().endswith("IID") for name in plink):
        table = table.set_index(plink)
    elif _only_counts(table.index):
        table = table.set_index(table.columns[0])
    elif _has_rival_ids(table):
        raise InputError(
            f"the {what} ids of {path.name!r} may be its row names or its column "
            f"{table.columns[0]!r}, and these differ: save it without the one that holds no ids"
        )
    ids = table.index.to_frame(index=False)
    if (lacks_id := ids.isna().any(axis=1)).any():
        raise InputError(f"data row {lacks_id.argmax() + 1} of {path.name!r} has no {what} id")
    as_text = pd.MultiIndex.from_frame(ids.astype(object).map(as_written))
    table = table.set_axis(as_text if as_text.nlevels > 1 else _individuals(as_text))
    _require_unique(table.index, path, what)
    return table


def _only_counts(index: pd.Index) -> bool:
    """Row names such as R writes when there are none. Two files' would match, and mean nothing."""
    counts = range(1, len(index) + 1)
    return isinstance(index, pd.RangeIndex) or list(map(str, index)) == list(map(str, counts))


def _has_rival_ids(table: pd.DataFrame) -> bool:
    """A sorted or filtered table keeps its old row numbers, which would pass for numeric ids."""
    if table.columns.empty:
        return False
    names, first = table.index.map(as_written), pd.Index(table.iloc[:, 0]).map(as_written)
    among_names = first.isin(names)
    in_other_rows = among_names & (first != names)
    return bool(first.is_unique and among_names.mean() > 0.5 and in_other_rows.any())


def transposed(contents: Contents, path: Path) -> Contents:
    if contents.stored is not None:
        raise InputError(f"--transpose is for tables: {path.name!r} has a row for each sample")
    table, layout = by_id(contents.frame, path, "variable"), contents.layout
    table = interpreted(replace(contents, frame=table), table.columns)
    if len(non_numeric_columns(table)):
        # A row of text, such as a group, has made every column text. Each row is judged again.
        return Contents(table.T.apply(_numbers_if_all, decimal=layout.decimal or "."), layout)
    values = table.to_numpy(np.float64, na_value=np.nan).T
    return Contents(pd.DataFrame(values, table.columns, table.index, copy=False), layout)


def _numbers_if_all(column: pd.Series, decimal: str) -> pd.Series:
    try:
        return column.astype(object).replace(f"[{decimal}]", ".", regex=True).astype(np.float64)
    except ValueError:
        return column.astype("string")


def parts_for_sheet(args: Namespace) -> dict[str, Any]:
    """--sheet and --frame apply to FILE, or to --samples if only that file has such parts."""
    return {part: getattr(args, part) for part in parts_of(args.samples) - parts_of(args.file)}


def read_sheet(args: Namespace, ids: pd.Index) -> Contents:
    """The row of --samples for each of FILE's `ids`, empty where it has none."""
    # It has a layout of its own, since FILE often comes from another program.
    endings = {ending.lower() for ending in args.samples.suffixes}
    sep = "\t" if endings & {".tsv", ".tab"} else None if ".csv" in endings else WHITE_SPACE
    layout = Layout(sep, args.decimal, encoding=args.encoding, na=args.na)
    layout = replace(layout, ids=ID_COLUMNS, factors=args.factor, **parts_for_sheet(args))
    if is_plink(args.file):
        layout = replace(layout, names_for=partial(_plink_names, args.samples, _individuals(ids)))
    try:
        sheet = read_contents(args.samples, layout)
    except InputError as error:
        hint = "unless a sheet of text ends in .csv or .tsv, white space separates its fields"
        if error.argument == "frame" and "frame" in parts_of(args.file):
            hint = "but with two R files it applies to the first: save the sheet in its own file"
        raise InputError(f"--samples: {error} ({hint})") from error
    return replace(sheet, frame=_matched(by_id(sheet.frame, args.samples), ids, args))


def _plink_names(path: Path, samples: pd.Index, row: list[str]) -> list[str] | None:
    """Those that PLINK 2 gives to a sheet without a header; None if this row is a header."""
    has_values = pd.to_numeric(pd.Series(row[2:]).replace("NA", "0"), errors="coerce").notna()
    is_other_sample = len(row) > 2 and has_values.all() and "IID" not in "".join(row).upper()
    if not (samples.isin(row[:2]).any() or is_other_sample):
        return None
    names = ["FID", "IID"] if len(row) > 2 else ["IID"]
    names += ["PAT", "MAT", "SEX"] if path.suffix.lower() == ".fam" else []
    names += [f"PHENO{j + 1}" for j in range(len(row) - len(names))]
    note(f"{path.name!r} has no header, so its columns are called {listing(names)}")
    return names


def _matched(sheet: pd.DataFrame, ids: pd.Index, args: Namespace) -> pd.DataFrame:
    keys, file, samples = ids, repr(args.file.name), repr(args.samples.name)
    if not _agrees_on_families(sheet.index, ids, samples):
        sheet, keys = sheet.set_axis(_individuals(sheet.index)), _individuals(ids)
    _require_unique(sheet.index, args.samples, "sample")
    _require_unique(keys, args.file, "sample")
    unlisted, unmeasured = keys[~keys.isin(sheet.index)], sheet.index[~sheet.index.isin(keys)]
    if len(unlisted) == len(keys):
        is_turned = args.transpose or args.file.suffix.lower() in (".bed", ".h5ad")
        hint = "" if is_turned else "; if the samples are FILE's columns, see --transpose"
        raise InputError(
            f"no sample id matches: {file} has {_named(keys, 3)}, and {samples} has "
            f"{_named(sheet.index, 3)} (ids are the row names, or else the first column){hint}"
        )
    for one, other, absent in [(samples, file, unlisted), (file, samples, unmeasured)]:
        if len(absent):
            lack = f"{one} lacks {len(absent):,} of the samples in {other}: {_named(absent)}"
            if absent is unlisted and args.missing == "raise":
                raise InputError(lack, reason="missing_value")
            warn(f"{lack}; they are left out", MissingDataWarning)
    return sheet.reindex(keys).set_axis(ids)


def _agrees_on_families(sheet: pd.Index, ids: pd.Index, samples: str) -> bool:
    """False if the samples must be matched by IID alone, since one side has no real families."""
    if sheet.nlevels == 1 or ids.nlevels == 1:
        return sheet.nlevels == ids.nlevels
    unmatched = _individuals(sheet[~sheet.isin(ids)])
    astray = ids[~ids.isin(sheet) & _individuals(ids).isin(unmatched)]
    if not len(astray):
        return True
    for each in (sheet, ids):
        families = each.get_level_values(0)
        if (families == "0").all() or families.equals(_individuals(each)):
            note(f"the FIDs of {samples} are not the samples', so IID alone is matched")
            return False
    if _individuals(ids).is_unique:
        raise InputError(
            f"{samples} has the IID of {_named(astray, 3)} under another FID: mend it, or remove "
            "the column FID to match by IID alone"
        )
    return True


def with_plink_gaps(sheet: pd.DataFrame, phenotypes: set[str], args: Namespace) -> pd.DataFrame:
    """PLINK writes -9 or NONE for a gap, and 0 in a phenotype or a sex that is coded 1 and 2."""
    columns = {}
    for name, column in sheet.items():
        is_gap = column.isin([-9, "-9", "NONE"])
        may_be_binary = name in phenotypes or str(name).upper() == "SEX"
        if may_be_binary and name not in args.factor and {*column[~is_gap].dropna()} == {0, 1, 2}:
            is_gap |= column == 0
        if is_gap.any():
            codes = " or ".join(map(as_written, column[is_gap].unique()))
            warn(f"as in PLINK, {codes} is read as missing in {name!r}", MissingDataWarning)
            columns[name] = column.mask(is_gap)
    return with_columns(sheet, columns)


def _individuals(ids: pd.Index) -> pd.Index:
    return ids.get_level_values(-1).rename(None)


def _require_unique(ids: pd.Index, path: Path, what: str) -> None:
    if not ids.is_unique:
        repeated = _named(ids[ids.duplicated()].unique())
        raise InputError(f"{path.name!r} repeats the {what} id {repeated}")


def _named(ids: pd.Index, most: int = 8) -> str:
    return listing(map(" ".join, ids) if ids.nlevels > 1 else ids, most)
