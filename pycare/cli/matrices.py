"""A correlation or covariance matrix in a file, told apart from rows of data."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from pycare import RelativeImportance
from pycare.cli.arguments import is_given
from pycare.core.errors import InputError, listing
from pycare.core.options import option
from pycare.core.types import FloatArray
from pycare.design.frames import as_numbers, is_factor, non_numeric_columns
from pycare.formula.terms import NEEDS_INTERCEPT, column_name, read_formula

_SLIP = 0.011  # in a correlation: two triangles that were rounded apart still make a matrix


def covariance_in(table: pd.DataFrame, dropped: list[str]) -> pd.DataFrame | None:
    """The matrix that a table holds, less the dropped variables; None if it holds rows of data.

    It holds one if its rows are named after its columns, or if it is square and its values look
    like a matrix's. One triangle is enough.
    """
    table = _with_row_names(table)
    kept = table.drop(columns=dropped, errors="ignore")
    if _rows_are_named_after_columns(table):
        return _filled(_in_column_order(kept.drop(index=dropped, errors="ignore")))
    if _looks_like_a_matrix(table):
        return _filled(table).loc[kept.columns, kept.columns]
    return _filled(kept) if _looks_like_a_matrix(kept) else None


def model_of_matrix(matrix: pd.DataFrame, args: Namespace, **options: Any) -> RelativeImportance:
    found = "the file is a correlation or covariance matrix"
    if args.command != "relimp":
        raise InputError(f"{found}, but {args.command} needs rows of data; relimp takes a matrix")
    if options.pop("family") != "gaussian":
        raise InputError(f"{found}, but --family {args.family} needs rows of data")
    for flag in ("bootstrap", "conf_int", "weights", "by"):
        if is_given(args, flag):
            raise InputError(f"{found}, but {option(flag)} needs rows of data")
    response = args.target
    if args.formula is not None:
        variables = _variables_of(args.formula, matrix.columns)
        response, matrix = variables[0], matrix.loc[variables, variables]
    return RelativeImportance.from_cov(matrix, response, **options)


def _variables_of(formula: str, names: pd.Index) -> list[str]:
    """The response and the predictors of a formula that only picks among these variables."""
    read = read_formula(formula, names)
    if not read.has_intercept:
        raise InputError(NEEDS_INTERCEPT)
    terms = [[read.variables[number] for number in term] for term in read.terms]
    terms += [[offset] for offset in read.offsets]
    if read.groupings:
        raise InputError("the file is a matrix, but random intercepts need rows of data")
    variables = []
    for first, *others in [[read.response], *terms]:
        name = first if isinstance(first, str) else column_name(first.tree, names)
        if name is None or others:
            label = ":".join(map(str, [first, *others]))
            raise InputError(
                f"the file is a correlation or covariance matrix, and {label!r} cannot be "
                "computed from it: the formula can only list its variables"
            )
        variables.append(name)
    return variables


def _with_row_names(table: pd.DataFrame) -> pd.DataFrame:
    """A first column of text names the rows, as does one that only numbers those of a square."""
    n, p = table.shape
    if p < 2:
        return table
    first = table.iloc[:, 0]
    names_rows = is_factor(first) or (
        p == n + 1 and first.equals(pd.Series(range(1, p), first.index))
    )
    return table.set_index(table.columns[0]) if names_rows else table


def _in_column_order(table: pd.DataFrame) -> pd.DataFrame:
    strays = table.index.symmetric_difference(table.columns)
    if len(strays):
        raise InputError(
            "the file is a correlation or covariance matrix, but it has only a row or only a "
            f"column for {listing(strays)}: remove what is not part of the matrix"
        )
    return table.loc[table.columns]


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    values = _mirrored(_values(table))
    if np.isnan(values).any():
        pair = table.columns[np.argwhere(np.isnan(values))[0]]
        raise InputError(f"the file is a matrix, but it has no entry for {listing(pair)}")
    return pd.DataFrame(values, table.columns, table.columns)


def _rows_are_named_after_columns(table: pd.DataFrame) -> bool:
    if not (table.index.inferred_type == "string" and table.index.is_unique):
        return False
    return table.index.isin(table.columns).sum() == min(table.shape) > 1


def _looks_like_a_matrix(table: pd.DataFrame) -> bool:
    if not 1 < len(table) == table.shape[1] or len(non_numeric_columns(table)):
        return False
    values = _mirrored(_values(table))
    variances = values.diagonal()
    if not (variances > 0).all():
        return False
    if (variances == 1).all() and np.nanmax(np.abs(values)) <= 1 and (values % 1 > 0).any():
        return True
    with np.errstate(all="ignore"):
        scaled = values / np.sqrt(np.outer(variances, variances))
        return bool((np.abs(scaled - scaled.T) <= _SLIP).all())


def _values(table: pd.DataFrame) -> FloatArray:
    return np.reshape([as_numbers(column) for _, column in table.items()], table.shape[::-1]).T


def _mirrored(values: FloatArray) -> FloatArray:
    return np.where(np.isnan(values), values.T, values)
