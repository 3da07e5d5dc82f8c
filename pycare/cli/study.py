"""A study from its files: the measurements, a sheet of samples, and the columns that flags name."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix
from pycare.core.errors import InputError, MissingDataWarning, listing, warn
from pycare.core.options import locate
from pycare.design.frames import non_numeric_columns, with_columns
from pycare.files.contents import (
    Contents,
    Layout,
    as_factor,
    as_written,
    note,
    point_out,
    spelling_among,
    stacked_imputations,
    with_numbers,
)
from pycare.files.delimited import WHITE_SPACE
from pycare.files.reading import check_layout, read_contents
from pycare.formula.functions import CONSTANTS
from pycare.formula.grammar import RESERVED, renamed
from pycare.formula.terms import read_formula

_GROUPING_FLAGS = ("by", "clusters", "strata")
_SHEET_FLAGS = ("target", "covariates", "weights", *_GROUPING_FLAGS)
_CONSTANTS = {*CONSTANTS, *RESERVED, "True", "False"}
_PLINK_IDS = ("FID", "#FID", "IID", "#IID")
_PLINK_GAPS = (-9, "-9", "NONE")


class Study(NamedTuple):
    table: pd.DataFrame  # the response, the covariates, and the predictors unless they are stored
    stored: Matrix | None  # predictors that stay in their file
    groupings: dict[str, pd.Series]  # the segments, clusters and strata, under their flags
    aside: set[str]  # those of their columns that are no part of the model
    labels: dict[str, str]  # to show in place of the names


class Roles(NamedTuple):
    """What the flags and the formula make of the columns."""

    response: str | None  # if it is a column as it stands
    used: set[str]  # the model's, with its weights
    levels: set[str]  # those whose values only tell groups apart
    aside: set[str]  # the segments, clusters and strata that the model does not mention
    remarks: list[str]  # columns of one text, which would be predictors only for being there


def is_plink(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".bed"


def read_study(args: Namespace, example: pd.DataFrame | None = None) -> Study:
    """That of FILE, or else the example."""
    layout = _layout(args)
    contents = read_contents(args.file, layout) if example is None else Contents(example)
    stored = contents.stored
    if args.formula is not None and (args.samples or stored is not None):
        raise InputError("--formula needs all its columns in one table: use --target")
    if stored is not None and args.drop:  # as given: these are not spelt like the sheet's columns
        dropped = locate(stored.names, args.drop, "--drop", positions=False)
        stored = stored.take(columns=np.delete(np.arange(stored.shape[1]), dropped))
    parts = _tables(contents, layout, args)
    if args.target is None and args.formula is None and args.command != "network":
        names = listing(parts[0].frame)
        raise InputError(f"--target or --formula must name one of {names} as the response")
    unwanted = _unwanted(parts, args) if args.samples or stored is not None else []
    roles = _roles(_joined(parts, unwanted), args)
    parts[0] = _interpreted(parts[0], unwanted, layout, roles, args)
    parts[1:] = [_interpreted(part, [], layout, roles, args) for part in parts[1:]]
    table = _joined(parts, unwanted)
    if is_plink(args.file):
        table = _with_plink_gaps(table, args)
    if stored is not None:
        table = table.set_axis(stored.index)
    elif roles.remarks:
        note(f"columns with the same text in every row are left out: {listing(roles.remarks)}")
        table = table.drop(columns=roles.remarks)
    groupings = {
        flag: _as_levels(table, name, parts)
        for flag in _GROUPING_FLAGS
        for name in find_columns(table, _named_by(args, flag), f"--{flag}")
    }
    if args.command == "cat" and roles.response and roles.response in table:
        table = with_columns(table, {roles.response: _as_levels(table, roles.response, parts)})
    labels = {name: text for part in parts for name, text in part.labels.items()}
    return Study(table, stored, groupings, roles.aside, labels)


def find_columns(data: pd.DataFrame, names: list[str], flag: str) -> list[str]:
    return data.columns[locate(data.columns, names, flag, positions=False)].tolist()


def _layout(args: Namespace) -> Layout:
    if args.sep == "." and args.decimal in (None, "."):
        raise InputError("--sep and --decimal are the same")
    layout = Layout(
        sep=args.sep,
        decimal=args.decimal,
        skip_rows=args.skip_rows,
        header_rows=1 if args.transpose and args.header_rows is None else args.header_rows,
        encoding=args.encoding,
        sheet=args.sheet,
        frame=args.frame,
        layer=args.layer,
        na=tuple(args.na),
        ids=(0, *_PLINK_IDS) if args.samples or args.transpose else (),
        factors=tuple(args.factor),
    )
    check_layout(args.file, layout)
    if args.file is None and (args.samples or args.transpose):
        raise InputError("--samples and --transpose need a FILE")
    return layout


def _tables(contents: Contents, layout: Layout, args: Namespace) -> list[Contents]:
    """Any sheet of samples, and then FILE's table unless that is stored, with the same rows."""
    if contents.stored is not None and args.transpose:
        raise InputError(f"--transpose is for tables: {args.file.name!r} has a row for each sample")
    if args.transpose:
        contents = _transposed(contents, layout, args.file)
    elif args.samples and contents.stored is None:
        contents = replace(contents, frame=_by_id(contents.frame, args.file))
    if args.samples is None:
        if is_plink(args.file) and args.command != "network":
            raise InputError("a .bed file needs --samples, a sheet that holds the response")
        return [contents]
    ids = contents.frame.index
    sheet = _read_sheet(args, layout, ids)
    sheet = replace(sheet, frame=_matched(sheet.frame, ids, args))
    return [sheet, contents] if contents.stored is None else [sheet]


def _joined(parts: list[Contents], unwanted: list[str]) -> pd.DataFrame:
    first, *others = (part.frame for part in parts)
    first = first.drop(columns=unwanted) if unwanted else first
    return pd.concat([first, *others], axis=1) if others else first


def _named_by(args: Namespace, *flags: str) -> list[str]:
    given = [value for value in map(vars(args).get, flags) if value is not None]
    return [name for value in given for name in (value if isinstance(value, list) else [value])]


def _respell_flags(args: Namespace, columns: Collection[Any]) -> set[str]:
    """Give the names in the flags and the formula the header's letter case, and return them."""
    spellings: dict[str, str] = {}

    def respelled(given: Any) -> Any:
        if isinstance(given, list):
            return [respelled(name) for name in given]
        return given and spellings.setdefault(given, spelling_among(given, columns))

    for flag in filter(vars(args).get, (*_SHEET_FLAGS, "drop", "factor", "always")):
        setattr(args, flag, respelled(getattr(args, flag)))
    if getattr(args, "group", None):
        args.group = [(name, respelled(members)) for name, members in args.group]
    if args.formula is not None:
        args.formula = renamed(args.formula, lambda x: x if x in _CONSTANTS else respelled(x))
    if changed := {given: found for given, found in spellings.items() if given != found}:
        note(f"{listing(changed)} is taken to mean the header's {listing(changed.values())}")
    return set(spellings.values())


def _roles(table: pd.DataFrame, args: Namespace) -> Roles:
    named = _respell_flags(args, table.columns)
    groupings = set(_named_by(args, *_GROUPING_FLAGS))
    modelled = set(_named_by(args, "target", "covariates", "weights"))
    levels = {*groupings, *args.factor}
    others = [name for name in non_numeric_columns(table) if name not in named]
    takes_all = args.formula is None or "." in named
    remarks = [name for name in others if takes_all and _repeats_one_text(table[name])]
    left_out = {*groupings, *args.drop, *remarks}
    if args.formula is None:
        used = {*table.columns} - left_out | modelled
        return Roles(args.target, used, levels, groupings - modelled, remarks)
    formula = read_formula(args.formula, table.columns, left_out)
    mentioned = formula.columns_read(table, removed=True) | modelled
    return Roles(
        response=formula.response if isinstance(formula.response, str) else None,
        used=formula.columns_read(table) | modelled,
        levels=levels | formula.made_factors(table) | formula.only_grouping(table),
        aside=groupings - mentioned,
        remarks=[name for name in remarks if name not in mentioned],
    )


def _repeats_one_text(column: pd.Series) -> bool:
    is_text = infer_dtype(column) in ("string", "categorical")
    return is_text and len(column) > 1 and not column.hasnans and column.nunique() == 1


def _interpreted(
    contents: Contents, unwanted: list[str], layout: Layout, roles: Roles, args: Namespace
) -> Contents:
    copies = stacked_imputations(contents.frame)
    if copies not in (None, getattr(args, "by", None)):
        raise InputError(
            f"the rows are several imputations of the same data, which {copies!r} tells apart, and "
            "are no separate observations: keep one of them, compare them with --by, or pool them "
            "in Python with RelativeImportance.from_imputations"
        )
    levels = {*roles.levels, *unwanted}
    if args.command == "cat":
        levels |= contents.value_labels.keys() & {roles.response}
    contents = with_numbers(
        contents, layout, levels, None if args.command == "cat" else roles.response
    )
    design = ["clusters", "strata"] if getattr(args, "bootstrap", None) else []
    design += ["clusters"] * (getattr(args, "select", None) == "cv")
    given = {flag: getattr(args, flag) for flag in ("weights", "by", *design) if flag in args}
    point_out(contents, roles.used - levels, given)
    return contents


def _as_levels(table: pd.DataFrame, name: str, parts: list[Contents]) -> pd.Series:
    """A column with its value labels in place of its codes."""
    books = [part.value_labels[name] for part in parts if name in part.value_labels]
    return as_factor(table[name], books[0]) if books else table[name]


def _read_sheet(args: Namespace, layout: Layout, ids: pd.Index) -> Contents:
    """It has a layout of its own, since FILE often comes from another program."""
    endings = {ending.lower() for ending in args.samples.suffixes}
    sep = "\t" if endings & {".tsv", ".tab"} else WHITE_SPACE
    own = Layout(None if ".csv" in endings else sep, args.decimal, encoding=args.encoding)
    own = replace(own, na=layout.na, ids=(0, *_PLINK_IDS), factors=layout.factors)
    if is_plink(args.file):
        own = replace(own, names_for=partial(_plink_names, args.samples, _individuals(ids)))
    try:
        sheet = read_contents(args.samples, own)
    except InputError as error:
        raise InputError(
            f"--samples: {error} (unless a sheet of text ends in .csv or .tsv, white space "
            "separates its fields)"
        ) from error
    return replace(sheet, frame=_by_id(sheet.frame, args.samples))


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


def _unwanted(parts: list[Contents], args: Namespace) -> list[str]:
    """The sheet's columns that no flag names. A flag may also name a column of FILE."""
    columns, others = parts[0].frame.columns, parts[1].frame.columns if parts[1:] else pd.Index([])
    everything = columns.append(others).unique()
    _respell_flags(args, everything)
    for flag in _SHEET_FLAGS:
        locate(everything, _named_by(args, flag), f"--{flag}", positions=False)
    wanted = columns.intersection(_named_by(args, *_SHEET_FLAGS))
    if twice := [name for name in wanted if name in others]:
        raise InputError(f"both files have a column {listing(twice)}: rename one of them")
    return columns.drop(wanted).tolist()


def _transposed(contents: Contents, layout: Layout, path: Path) -> Contents:
    table = _by_id(contents.frame, path, "variable")
    contents = with_numbers(replace(contents, frame=table), layout, levels=())
    point_out(contents, table.columns, {})
    table = contents.frame
    if not len(non_numeric_columns(table)):
        values = table.to_numpy(np.float64, na_value=np.nan).T
        return Contents(pd.DataFrame(values, table.columns, table.index, copy=False))
    # A row of text, such as a group, has made every column text. Each row is judged again.
    decimal = contents.decimal or layout.decimal or "."
    return Contents(table.T.apply(_numbers_if_all, decimal=decimal), decimal=decimal)


def _numbers_if_all(column: pd.Series, decimal: str) -> pd.Series:
    try:
        return column.astype(object).replace(f"[{decimal}]", ".", regex=True).astype(np.float64)
    except ValueError:
        return column.astype("string")


def _by_id(table: pd.DataFrame, path: Path, what: str = "sample") -> pd.DataFrame:
    """Indexed by PLINK's FID and IID, or else by the row names, or else by the first column."""
    plink = [each for name in _PLINK_IDS if (each := spelling_among(name, table)) in table]
    if any(name.upper().endswith("IID") for name in plink):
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


def _matched(sheet: pd.DataFrame, ids: pd.Index, args: Namespace) -> pd.DataFrame:
    """The sheet's row for each of FILE's samples, empty where it has none."""
    keys = ids
    if not _agrees_on_families(sheet.index, ids, args):
        sheet, keys = sheet.set_axis(_individuals(sheet.index)), _individuals(ids)
    _require_unique(sheet.index, args.samples, "sample")
    _require_unique(keys, args.file, "sample")
    file, samples = repr(args.file.name), repr(args.samples.name)
    unlisted, unmeasured = keys[~keys.isin(sheet.index)], sheet.index[~sheet.index.isin(keys)]
    if len(unlisted) == len(keys):
        may_be_turned = not (args.transpose or args.file.suffix.lower() in (".bed", ".h5ad"))
        hint = "; if the samples are FILE's columns, see --transpose" * may_be_turned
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


def _agrees_on_families(sheet: pd.Index, ids: pd.Index, args: Namespace) -> bool:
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
            note(f"the FIDs of {args.samples.name!r} are not the samples', so IID alone is matched")
            return False
    if _individuals(ids).is_unique:
        raise InputError(
            f"{args.samples.name!r} has the IID of {_named(astray, 3)} under another FID: mend "
            "it, or remove the column FID to match by IID alone"
        )
    return True


def _with_plink_gaps(sheet: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """PLINK writes -9 or NONE for a gap, and 0 in a phenotype or a sex that is coded 1 and 2."""
    columns = {}
    for name, column in sheet.items():
        is_gap = column.isin(_PLINK_GAPS)
        may_be_binary = name == args.target or str(name).upper() == "SEX"
        if may_be_binary and name not in args.factor and {*column[~is_gap].dropna()} == {0, 1, 2}:
            is_gap |= column == 0
        if is_gap.any():
            codes = " or ".join(map(as_written, column[is_gap].unique()))
            warn(f"as in PLINK, {codes} is read as missing in {name!r}", MissingDataWarning)
            columns[name] = column.mask(is_gap)
    return with_columns(sheet, columns)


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


def read_labels(path: Path, encoding: str | None) -> dict[str, str]:
    """Two columns, of names and of texts. A header is then a name that no column has."""
    layout = Layout(header_rows=1, encoding=encoding, ids=(0, 1))
    layout = replace(layout, names_for=lambda row: [*map(str, range(len(row)))])
    try:
        table = read_contents(path, layout).frame.dropna(axis=1, how="all")
    except InputError as error:
        raise InputError(f"--labels: {error}") from error
    if table.shape[1] != 2:
        raise InputError(f"--labels needs two columns, a name and its text, not {table.shape[1]}")
    names, texts = (column for _, column in table.dropna().drop_duplicates().items())
    if not names.is_unique:
        raise InputError(f"--labels gives {listing(names[names.duplicated()])} two texts")
    return dict(zip(names, texts, strict=True))
