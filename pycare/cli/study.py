"""A study from its files: the measurements, and a sheet of samples that is joined to them."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.cli.layout import WHITE_SPACE, Layout
from pycare.cli.names import groupings, respell_flags
from pycare.cli.reading import read_table
from pycare.cli.samples import ID_COLUMNS, by_id, matched, with_plink_gaps
from pycare.cli.strays import point_out_totals, without_remarks
from pycare.core.errors import InputError, listing
from pycare.core.labels import locate
from pycare.design.containers import bed_matrix, is_container, open_plink, read_h5ad
from pycare.design.frames import non_numeric_columns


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
        groupings=groupings(args),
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
