"""A study from its files: one table, with the columns that the flags name in their roles."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix
from pycare.cli.samples import (
    ID_COLUMNS,
    by_id,
    is_plink,
    parts_for_sheet,
    read_sheet,
    transposed,
    with_plink_gaps,
)
from pycare.core.errors import InputError, listing
from pycare.core.options import as_list, locate
from pycare.design.frames import non_numeric_columns, with_columns
from pycare.files.contents import (
    Contents,
    Layout,
    as_factor,
    interpreted,
    note,
    point_out_design,
    spelling_among,
    stacked_imputations,
)
from pycare.files.reading import check_parts, read_contents
from pycare.formula.functions import CONSTANTS
from pycare.formula.grammar import RESERVED, renamed
from pycare.formula.terms import columns_in, is_survival, read_formula

MODEL_FLAGS = ("target", "covariates", "weights")
_GROUPING_FLAGS = ("by", "clusters", "strata")
_CONSTANTS = {*CONSTANTS, *RESERVED, "True", "False"}


class Study(NamedTuple):
    table: pd.DataFrame  # the columns that flags name, and the predictors unless they are stored
    stored: Matrix | None  # predictors that stay in their file
    left_out: list[str]  # those of the table's columns that the model must not see
    groupings: dict[str, pd.Series]  # the segments, clusters and strata, under their flags
    labels: dict[str, str]  # to show in place of the names


class Roles(NamedTuple):
    """What the flags and the formula make of the columns."""

    response: str | None  # if it is a column as it stands
    phenotypes: set[str]  # the columns that it is made of, unless it is a survival time
    used: set[str]  # the model's, with its weights
    levels: set[str]  # those whose values only tell groups apart
    left_out: set[str]


def read_study(args: Namespace, example: pd.DataFrame | None = None) -> Study:
    """That of FILE, or else the example. The names in `args` get the header's letter case."""
    parts, stored = _read_parts(args, example)
    has_sheet = args.samples is not None or stored is not None  # an AnnData's obs is one
    if stored is not None and args.formula and args.formula.rpartition("~")[2].strip() != ".":
        raise InputError(
            f"with {args.file.name!r}, --formula makes only the response, as in 'log(y) ~ .': "
            "adjust for other columns by --covariates"
        )
    if args.target is None and args.formula is None and args.command != "network":
        choice = listing(parts[0].frame)
        raise InputError(f"--target or --formula must name one of {choice} as the response")

    headers = [part.frame.columns for part in parts]
    available = headers[0].append(headers[1:]).unique()
    named = _find_columns(args, available)
    if has_sheet:  # its other columns are ignored
        wanted = named_by(args, *MODEL_FLAGS, *_GROUPING_FLAGS)
        if args.formula is not None:
            formula = read_formula(args.formula, available, not_in_dot=available)
            wanted += formula.columns_read(available, removed=True)
        headers[0] = headers[0].intersection(wanted)
    columns = headers[0].append(headers[1:])
    if twice := list(columns[columns.duplicated()]):
        raise InputError(f"both files have a column {listing(twice)}: rename one of them")
    roles = _roles(columns, args)
    if needed := [name for name in args.drop if name in roles.used]:
        raise InputError(f"--drop names {listing(needed)}, which the model needs")

    frames = [_interpreted(part, roles, args) for part in parts]
    table = pd.concat([frame[names] for frame, names in zip(frames, headers, strict=True)], axis=1)
    if is_plink(args.file):
        table = with_plink_gaps(table, roles.phenotypes, args)
    if stored is not None:
        table = table.set_axis(stored.index)

    codebook = {name: book for part in parts for name, book in part.value_labels.items()}
    classes = [roles.response] if args.command == "cat" and roles.response else []
    factors = table.columns.intersection([*args.factor, *classes])
    return Study(
        table=with_columns(table, {x: as_factor(table[x], codebook.get(x)) for x in factors}),
        stored=stored,
        left_out=[x for x in roles.left_out if x in table] + _remarks(table, roles.used - named),
        groupings={
            flag: as_factor(table[name], codebook.get(name))
            for flag in _GROUPING_FLAGS
            for name in named_by(args, flag)
        },
        labels={name: text for part in parts for name, text in part.labels.items()},
    )


def named_by(args: Namespace, *flags: str) -> list[str]:
    given = [getattr(args, flag) for flag in flags]
    return [name for names in given if names is not None for name in as_list(names)]


def _read_parts(
    args: Namespace, example: pd.DataFrame | None
) -> tuple[list[Contents], Matrix | None]:
    """Any sheet of samples and then FILE's table, with the same rows; and any stored columns."""
    flags = {each.name: getattr(args, each.name) for each in fields(Layout) if each.name in args}
    for part in parts_for_sheet(args):
        del flags[part]
    layout = Layout(**flags, factors=args.factor)
    if args.samples or args.transpose:
        layout = replace(layout, ids=ID_COLUMNS)
    if args.transpose and args.header_rows is None:  # a first row of words is then a variable
        layout = replace(layout, header_rows=1)
    if example is not None:
        check_parts(None, layout)
        return [Contents(example, layout)], None
    contents = read_contents(args.file, layout)
    if args.transpose:
        contents = transposed(contents, args.file)
    stored = contents.stored
    if stored is not None and args.drop:  # which then names no column of a table
        dropped = locate(stored.names, args.drop, "--drop", positions=False)
        stored, args.drop = stored.take(columns=np.delete(np.arange(stored.shape[1]), dropped)), []
    if args.samples is None:
        if is_plink(args.file) and args.command != "network":
            raise InputError("a .bed file needs --samples, a sheet that holds the response")
        return [contents], stored
    if stored is not None:
        return [read_sheet(args, contents.frame.index)], stored
    if not args.transpose:
        contents = replace(contents, frame=by_id(contents.frame, args.file))
    return [read_sheet(args, contents.frame.index), contents], None


def _find_columns(args: Namespace, columns: pd.Index) -> set[str]:
    """Give the names in the flags and the formula the header's letter case, and return them."""
    spellings: dict[str, str] = {}

    def respelled(given: Any) -> Any:
        if isinstance(given, list):
            return [respelled(name) for name in given]
        return given and spellings.setdefault(given, spelling_among(given, columns))

    column_flags = (*MODEL_FLAGS, *_GROUPING_FLAGS, "drop", "factor")
    for flag in filter(vars(args).get, (*column_flags, "always")):
        setattr(args, flag, respelled(getattr(args, flag)))
    for flag in column_flags:
        locate(columns, named_by(args, flag), f"--{flag}", positions=False)
    if args.group:
        args.group = [(name, respelled(members)) for name, members in args.group]
    if args.formula is not None:
        args.formula = renamed(args.formula, lambda x: x if x in _CONSTANTS else respelled(x))
    if changed := {given: found for given, found in spellings.items() if given != found}:
        note(f"{listing(changed)} is taken to mean the header's {listing(changed.values())}")
    return set(spellings.values())


def _roles(columns: pd.Index, args: Namespace) -> Roles:
    modelled, groupings = {*named_by(args, *MODEL_FLAGS)}, {*named_by(args, *_GROUPING_FLAGS)}
    levels, not_in_dot = {*groupings, *args.factor}, {*groupings, *args.drop}
    if args.formula is None:
        left_out = not_in_dot - modelled
        return Roles(args.target, {args.target}, {*columns} - left_out, levels, left_out)
    formula = read_formula(args.formula, columns, not_in_dot)
    mentioned = formula.columns_read(columns, removed=True) | modelled
    # A status of 0 means a censored time, and is no gap as it is in PLINK's phenotypes.
    phenotypes = () if is_survival(formula.response) else columns_in(formula.response, columns)
    return Roles(
        response=formula.response if isinstance(formula.response, str) else None,
        phenotypes={*phenotypes},
        used=formula.columns_read(columns) | modelled,
        levels=levels | formula.made_factors(columns) | formula.only_grouping(columns),
        left_out={*args.drop, *groupings - mentioned},
    )


def _interpreted(contents: Contents, roles: Roles, args: Namespace) -> pd.DataFrame:
    if (copies := stacked_imputations(contents.frame)) not in (None, args.by):
        raise InputError(
            f"the rows are several imputations of the same data, which {copies!r} tells apart, and "
            "are no separate observations: keep one of them, compare them with --by, or pool them "
            "in Python with RelativeImportance.from_imputations"
        )
    resampled = ["clusters", "strata"] if args.bootstrap or args.select == "cv" else []
    flags = [flag for flag in ("weights", "by", *resampled) if flag in args]
    point_out_design(contents, {flag: getattr(args, flag) for flag in flags})
    numbers = roles.used - roles.levels
    if args.command != "cat":
        return interpreted(contents, numbers, roles.response)
    return interpreted(contents, numbers - (contents.value_labels.keys() & {roles.response}))


def _remarks(table: pd.DataFrame, unnamed: set[str]) -> list[str]:
    """The columns that repeat one text, and would be predictors only for being there."""
    columns = (table[name] for name in non_numeric_columns(table) if name in unnamed)
    texts = (column for column in columns if infer_dtype(column) in ("string", "categorical"))
    found = [str(x.name) for x in texts if len(x) > 1 and not x.hasnans and x.nunique() == 1]
    if found:
        note(f"columns with the same text in every row are left out: {listing(found)}")
    return found
