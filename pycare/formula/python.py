"""The Python that a formula may hold: numpy, and the transforms of patsy and formulaic."""

import builtins
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import Expanding, ExponentialMovingWindow, Rolling, SeriesGroupBy, Window

from pycare.core.errors import InputError
from pycare.formula.factors import factor
from pycare.formula.vectors import State, Value, kind_of, numbers, vector

# These fill or find gaps, or look at neighbouring rows, so no row may be hidden from them.
READS_GAPS = frozenset(
    {"fillna", "ffill", "bfill", "interpolate", "nan_to_num"}
    | {"isna", "isnull", "isnan", "notna", "notnull"}
    | {"shift", "diff", "pct_change", "rolling", "expanding", "ewm"}
)
# Results such as a.rolling(3), which become a column only with the next method in the chain.
_PENDING = (Expanding, ExponentialMovingWindow, Rolling, SeriesGroupBy, Window)


class Contrasted(NamedTuple):
    """A factor with the contrasts that C() chose for it."""

    values: pd.Series
    contrasts: Any


@cache
def namespace() -> dict[str, Any]:
    from formulaic.transforms import TRANSFORMS

    # lag() is left out: it shifts differently in R and formulaic, and it would skip over gaps.
    transforms = {name: value for name, value in TRANSFORMS.items() if name != "lag"}
    return vars(builtins) | transforms | {"sqrt": np.sqrt, "log1p": np.log1p}


def contrasted(
    data: Value, contrasts: Any = None, *, levels: Value = None, state: State
) -> Contrasted:
    """patsy's C(), whose default is treatment coding even for an ordered factor."""
    if levels is None and kind_of(data) == "text":  # in Python's order, capitals first
        levels = state.setdefault("sorted", sorted(data.dropna().unique()))
    values = factor(data, levels, state=state)
    unlisted = vector(data)[values.isna() & vector(data).notna()]
    if len(unlisted):
        raise InputError(f"the factor has {unlisted.iloc[0]!r}, which is not among its levels")
    return Contrasted(values, namespace()["Treatment"]() if contrasts is None else contrasts)


def on_complete_rows(
    function: Callable[[dict[Any, Any]], Any],
    arguments: Mapping[Any, Value],
    n: int,
    state: State,
    *,
    reads_gaps: bool = False,
) -> Value:
    """Run Python on the rows where no argument is missing; the others get a missing result.

    So NA propagates as in R, whatever the function makes of NaN. A result that is not a column,
    such as a mean, is kept for new rows.
    """
    if "constant" in state:
        return state["constant"]
    columns = [k for k, v in arguments.items() if isinstance(v, pd.Series | pd.DataFrame)]
    columns = [key for key in columns if len(arguments[key]) == n]
    complete = np.ones(n, dtype=bool)
    for key in () if reads_gaps else columns:
        complete &= pd.DataFrame(arguments[key]).notna().all(axis=1).to_numpy()
    plain = {
        key: _as_column(value[complete]) if key in columns else _as_constant(value)
        for key, value in arguments.items()
    }
    result = function(plain)
    if any(isinstance(value, _PENDING) for value in (result, *arguments.values())):
        return result
    result = _unwrapped(result, state)
    if not columns or not np.ndim(result) or len(result) != complete.sum():
        return state.setdefault("constant", result)
    rows = result if isinstance(result, pd.DataFrame) else vector(getattr(result, "array", result))
    return rows.set_axis(np.flatnonzero(complete)).reindex(pd.RangeIndex(n))


def _as_column(values: Any) -> Any:
    values = values.reset_index(drop=True)
    if isinstance(values, pd.DataFrame):
        return values
    logical = np.float64 if values.hasnans else bool
    dtypes = {"number": np.float64, "logical": logical, "text": object, "factor": values.dtype}
    return values.astype(dtypes[kind_of(values)])


def _as_constant(value: Value) -> Any:
    if not isinstance(value, pd.Series):
        return value
    items = numbers(value).tolist() if value.dtype.kind == "f" else value.tolist()
    return items[0] if len(items) == 1 else items


def _unwrapped(result: Any, state: State) -> Any:
    """The columns inside the result of a formulaic transform, which may still need encoding."""
    metadata = getattr(result, "__formulaic_metadata__", None)
    if metadata is None:
        return pd.DataFrame(result) if np.ndim(result) == 2 else result
    result = result.__wrapped__
    if metadata.encoder is not None:
        from formulaic import ModelSpec

        spec = ModelSpec(formula=[], output="pandas")
        coding = state.setdefault("coding", {})
        return pd.DataFrame(metadata.encoder(result, False, [], coding, spec))
    if isinstance(result, dict):
        dropped = metadata.drop_field if metadata.spans_intercept else None
        return pd.DataFrame({key: column for key, column in result.items() if key != dropped})
    return pd.DataFrame(result, columns=metadata.column_names) if np.ndim(result) == 2 else result
