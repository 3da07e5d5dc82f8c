"""Joining a sheet of samples by id. Whatever does not match is named."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from pycare.core.errors import InputError, MissingDataWarning, listing, warn
from pycare.design.frames import with_columns

ID_COLUMNS = ("FID", "#FID", "IID", "#IID")
_PLINK_GAP = -9


def by_id(table: pd.DataFrame, path: Path, what: str = "sample") -> pd.DataFrame:
    """Indexed by PLINK's FID and IID, or else by the row names, or else by the first column."""
    plink = [name for name in ID_COLUMNS if name in table]
    if any(name.endswith("IID") for name in plink):
        table = table.set_index(plink)
    elif _only_counts(table.index):
        table = table.set_index(table.columns[0])
    else:
        _refuse_rival_ids(table, path, what)
    ids = table.index.to_frame(index=False)
    if ids.isna().any(axis=None):
        row = ids.isna().any(axis=1).argmax() + 1
        raise InputError(f"data row {row} of {path.name!r} has no {what} id")
    as_text = pd.MultiIndex.from_frame(ids.astype(str))
    table = table.set_axis(as_text if as_text.nlevels > 1 else _individuals(as_text))
    _require_unique(table.index, path, what)
    return table


def matched(sheet: pd.DataFrame, ids: pd.Index, args: Namespace) -> pd.DataFrame:
    """The sheet's row for each of FILE's samples, empty where it has none."""
    keys = ids
    if sheet.index.nlevels != ids.nlevels:  # only one of the two knows the families
        sheet, keys = sheet.set_axis(_individuals(sheet.index)), _individuals(ids)
    _require_unique(sheet.index, args.samples, "sample")
    _require_unique(keys, args.file, "sample")
    file, samples = repr(args.file.name), repr(args.samples.name)
    unlisted, unmeasured = keys[~keys.isin(sheet.index)], sheet.index[~sheet.index.isin(keys)]
    if len(unlisted) == len(keys):
        hint = "" if args.transpose else "; if the samples are FILE's columns, see --transpose"
        raise InputError(
            f"no sample id matches: {file} has {_named(keys, 3)}, and {samples} has "
            f"{_named(sheet.index, 3)}{hint}"
        )
    if len(unlisted):
        lack = f"{samples} lacks {len(unlisted):,} of the samples in {file}: {_named(unlisted)}"
        if args.missing == "raise":
            raise InputError(lack, reason="missing_value")
        warn(f"{lack}; they are left out", MissingDataWarning)
    if len(unmeasured):
        warn(
            f"{file} lacks {len(unmeasured):,} of the samples in {samples}: "
            f"{_named(unmeasured)}; they are left out",
            MissingDataWarning,
        )
    return sheet.reindex(keys).set_axis(ids)


def with_plink_gaps(sheet: pd.DataFrame) -> pd.DataFrame:
    """PLINK writes -9 for a missing phenotype or covariate."""
    coded = sheet.isin([_PLINK_GAP, str(_PLINK_GAP)])
    names = sheet.columns[coded.any()]
    if len(names):
        warn(f"as in PLINK, -9 is read as missing in {listing(names)}", MissingDataWarning)
    return with_columns(sheet, {name: sheet[name].mask(coded[name]) for name in names})


def _only_counts(index: pd.Index) -> bool:
    """Row names such as R writes when there are none. Two files' would match, and mean nothing."""
    counts = range(1, len(index) + 1)
    return isinstance(index, pd.RangeIndex) or list(map(str, index)) == list(map(str, counts))


def _refuse_rival_ids(table: pd.DataFrame, path: Path, what: str) -> None:
    """A sorted or filtered table keeps its old row numbers, which would pass for numeric ids."""
    if table.columns.empty:
        return
    names, first = table.index.astype(str), pd.Index(table.iloc[:, 0]).astype(str)
    if first.is_unique and first.isin(names).mean() > 0.5 and (first != names).any():
        raise InputError(
            f"the {what} ids of {path.name!r} may be its row names or its column "
            f"{listing(table.columns[:1])}, and these differ: save it without the one that holds "
            "no ids"
        )


def _individuals(ids: pd.Index) -> pd.Index:
    return ids.get_level_values(-1).rename(None)


def _require_unique(ids: pd.Index, path: Path, what: str) -> None:
    if not ids.is_unique:
        repeated = _named(ids[ids.duplicated()].unique())
        raise InputError(f"{path.name!r} repeats the {what} id {repeated}")


def _named(ids: pd.Index, most: int = 8) -> str:
    return listing(map(" ".join, ids) if ids.nlevels > 1 else ids, most)
