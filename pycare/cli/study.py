"""A study from its files: the measurements, and a sheet of samples that is joined to them."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix
from pycare.cli.layout import WHITE_SPACE, Layout, note
from pycare.cli.names import groupings, respell_flags
from pycare.cli.reading import read_table
from pycare.core.errors import AssumptionWarning, InputError, MissingDataWarning, listing, warn
from pycare.core.options import locate
from pycare.design.containers import bed_matrix, is_container, open_plink, read_h5ad
from pycare.design.frames import non_numeric_columns, with_columns
from pycare.formula.terms import read_formula

ID_COLUMNS = ("FID", "#FID", "IID", "#IID")
_PLINK_GAP = -9
_FEWEST_ROWS = 6  # among fewer, a row can be the sum of the others by chance
_ROUNDING = 1e-3


class Study(NamedTuple):
    table: pd.DataFrame  # the response, the covariates, and the predictors unless they are stored
    stored: Matrix | None = None  # predictors that stay in their file


def is_plink(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".bed"


def read_study(args: Namespace) -> Study:
    if args.sep == (args.decimal or "."):
        raise InputError("--sep and --decimal are the same; R's write.csv2 needs --sep ';'")
    if args.formula is not None and (args.samples or is_container(args.file)):
        raise InputError("--formula needs all its columns in one table: use --target")
    if is_container(args.file):
        return _stored_study(args)
    table = read_table(args.file, _layout(args))
    if table.columns.inferred_type != "string":
        table = table.rename(columns=str)
    if args.transpose:
        table = _transposed(table, args)
    elif args.samples is not None:
        table = by_id(table, args.file)
    point_out_totals(table)
    if args.samples is not None:
        sheet = _wanted(_read_sheet(args), args, table.columns)
        labels = table.attrs.get("labels", {}) | sheet.attrs.get("labels", {})
        table = pd.concat([matched(sheet, table.index, args), table], axis=1)
        table.attrs["labels"] = labels
    return Study(without_remarks(table, respell_flags(args, table.columns), args.formula))


def _layout(args: Namespace) -> Layout:
    return Layout(
        sep=args.sep,
        decimal=args.decimal,
        skip_rows=args.skip_rows,
        encoding=args.encoding,
        sheet=args.sheet,
        na=tuple(args.na),
        ids=(0, *ID_COLUMNS) if args.samples or args.transpose else (),
        factors=tuple(args.factor),
        groupings=partial(groupings, args),
    )


def _stored_study(args: Namespace) -> Study:
    if args.transpose:
        raise InputError(f"--transpose is for tables: {args.file.name!r} has a row for each sample")
    drop = args.drop  # as given: these are not the sheet's columns, nor spelt like them
    if not is_plink(args.file):
        stored, obs = read_h5ad(args.file)
        sheet = _wanted(obs if args.samples is None else _read_sheet(args), args)
        table = sheet if args.samples is None else matched(sheet, stored.index, args)
    elif args.samples is None:
        raise InputError("a .bed file needs --samples, a sheet that holds the response")
    else:
        reader = open_plink(args.file)
        stored = bed_matrix(reader)
        ids = pd.MultiIndex.from_arrays([reader.fid, reader.iid])
        table = with_plink_gaps(matched(_wanted(_read_sheet(args), args), ids, args))
    if drop:
        dropped = locate(stored.names, drop, "--drop", positions=False)
        stored = stored.take(columns=np.delete(np.arange(stored.shape[1]), dropped))
    return Study(table.set_axis(stored.index), stored)


def _read_sheet(args: Namespace) -> pd.DataFrame:
    """It has a layout of its own, since FILE often comes from another program."""
    endings = {ending.lower() for ending in args.samples.suffixes}
    sep: str | None = "\t" if endings & {".tsv", ".tab"} else WHITE_SPACE
    if ".csv" in endings:
        sep = None
    try:
        layout = replace(_layout(args), sep=sep, skip_rows=None, sheet=None)
        sheet = read_table(args.samples, layout)
    except InputError as error:
        raise InputError(
            f"--samples: {error} (unless a sheet of text ends in .csv or .tsv, white space "
            "separates its fields)"
        ) from error
    return by_id(sheet.rename(columns=str), args.samples)


def _wanted(sheet: pd.DataFrame, args: Namespace, others: pd.Index | None = None) -> pd.DataFrame:
    """The sheet's columns that the flags name, unless they are among the `others` of FILE."""
    if args.target is None:
        raise InputError(f"--target must name one of {listing(sheet)} as the response")
    others = pd.Index([]) if others is None else others
    respell_flags(args, sheet.columns.append(others))
    weights = getattr(args, "weights", None)
    flags = {
        "--target": [args.target],
        "--covariates": getattr(args, "covariates", None) or [],
        "--weights": [] if weights is None else [weights],
    }
    for flag, names in flags.items():
        locate(pd.Index([*sheet.columns, *others]).unique(), names, flag, positions=False)
    wanted = sheet.columns.intersection([name for names in flags.values() for name in names])
    if twice := [name for name in wanted if name in others]:
        raise InputError(f"both files have a column {listing(twice)}: rename one of them")
    return sheet[wanted]


def _transposed(table: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    table = by_id(table, args.file, "variable")
    if not len(non_numeric_columns(table)):
        return pd.DataFrame(table.to_numpy(np.float64).T, table.columns, table.index, copy=False)
    # A row of text, such as a group, has made every column text. Each row is judged again.
    return table.T.apply(_numbers_if_all, decimal=table.attrs.get("decimal", "."))


def _numbers_if_all(column: pd.Series, decimal: str) -> pd.Series:
    try:
        return column.astype(object).replace(f"[{decimal}]", ".", regex=True).astype(np.float64)
    except ValueError:
        return column.astype("string")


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


def without_remarks(
    table: pd.DataFrame, named: Collection[str], formula: str | None
) -> pd.DataFrame:
    """Leave out the columns that repeat one text, unless a flag names them."""
    if len(table) < 2:
        return table
    others = (table[name] for name in non_numeric_columns(table) if name not in named)
    remarks = [str(column.name) for column in others if _repeats_one_text(column)]
    if remarks and formula is not None:
        used = read_formula(formula, table.columns).columns_read(table)
        spelt_out = read_formula(formula, table.columns, remarks).columns_read(table, removed=True)
        remarks = [name for name in remarks if name in used - spelt_out]
    if not remarks:
        return table
    note(f"columns with the same text in every row are left out: {listing(remarks)}")
    return table.drop(columns=remarks)


def _repeats_one_text(column: pd.Series) -> bool:
    is_text = infer_dtype(column) in ("string", "categorical")
    return is_text and not column.hasnans and column.nunique() == 1


def point_out_totals(table: pd.DataFrame) -> None:
    """Warn if, in most columns, the first or the last row is the sum of the others."""
    if len(table) < _FEWEST_ROWS:
        return
    values = table.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
    for row, others in [(0, values[1:]), (-1, values[:-1])]:
        with np.errstate(all="ignore"):
            sums = np.nansum(others, axis=0)
            # A column of zeros or of one rare variant matches its sum too easily.
            telling = ((np.abs(others) > 0).sum(axis=0) > 2) & (np.abs(values[row]) > 0)
            matches = telling & (np.abs(values[row] - sums) <= _ROUNDING * np.abs(sums))
        if matches.sum() > max(telling.sum() / 2, 1):
            warn(
                f"row {listing([table.index[row]])} looks like a row of totals, and is read as an "
                "observation: remove it from the file",
                AssumptionWarning,
            )
