"""Starting R inside this process, and running our R code on users' data."""

import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.dependencies import install_command
from pycare.core.errors import BridgeError, InputError
from pycare.design.frames import as_numbers, is_factor
from pycare.formula.vectors import text_of
from pycare.rbridge.code import how_to_install, source

_LIBRARY_PATH = "LD_LIBRARY_PATH"
_LOCK = threading.RLock()


@contextmanager
def exclusive() -> Iterator[None]:
    """R is not thread-safe, so functions with this decorator take turns."""
    with _LOCK:
        yield


@cache
@exclusive()
def robjects() -> Any:
    """rpy2's interface, with R started."""
    if not (os.environ.get("R_HOME") or shutil.which("R")):
        raise BridgeError(
            "R was not found: install it (on Debian, `apt install r-base`) or set R_HOME"
            + ("" if find_spec("rpy2") else f"; then, for rpy2, {install_command('r')}")
        )
    library_path = os.environ.get(_LIBRARY_PATH)
    try:
        import rpy2.robjects
    except Exception as error:  # a mismatch with R shows as all sorts of errors
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("rpy2"):
            raise BridgeError(f"this needs rpy2: {install_command('r')}") from error
        raise BridgeError(
            f"rpy2 cannot start the installed R ({error}). Build it for this R with `pip install "
            '--force-reinstall --no-cache-dir "rpy2==3.6.6" "rpy2-rinterface==3.6.5"`; later '
            "releases need a newer R than 4.2"
        ) from error
    finally:
        # rpy2 exports R's search path, with which a child Python can load the wrong libpython.
        os.environ.pop(_LIBRARY_PATH, None)
        if library_path is not None:
            os.environ[_LIBRARY_PATH] = library_path
    return rpy2.robjects


def call(function: str, *arguments: Any, **named: Any) -> Any:
    """A function of base R on R values, with no conversion whatever converter is active."""
    return robjects().rinterface.baseenv[function](*arguments, **named)


def as_r(value: Any) -> Any:
    """A dict or a tuple becomes a list, a frame a data frame, and anything else an array."""
    r = robjects().rinterface
    if value is None or isinstance(value, r.Sexp):
        return r.NULL if value is None else value
    if isinstance(value, tuple):
        return r.ListSexpVector([as_r(item) for item in value])
    if isinstance(value, Mapping):
        return with_attributes(tuple(value.values()), names=labels(value) if value else None)
    if isinstance(value, pd.DataFrame):
        columns = tuple(_vector(column) for _, column in value.items())
        rows = _row_names(value.index) or np.arange(1, len(value) + 1)
        attributes = {"names": labels(value.columns), "row.names": rows, "class": "data.frame"}
        return with_attributes(columns, **attributes)
    if isinstance(value, pd.Series):
        return with_attributes(_vector(value), names=_row_names(value.index))
    if isinstance(value, str):
        return labels([value])
    array = np.asarray(value)
    vector = _vector(pd.Series(array.ravel(order="F")))
    return with_attributes(vector, dim=list(array.shape)) if array.ndim > 1 else vector


def labels(names: Any) -> Any:
    return robjects().rinterface.StrSexpVector([str(name) for name in names])


def with_attributes(value: Any, **attributes: Any) -> Any:
    result = as_r(value)
    for name, attribute in attributes.items():
        result = call("attr<-", result, as_r(name), as_r(attribute))
    return result


def _row_names(index: pd.Index) -> Any:
    return None if index.equals(pd.RangeIndex(len(index))) else labels(index)


def _vector(column: pd.Series) -> Any:
    r, kind = robjects().rinterface, pd.api.types.infer_dtype(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = (column.cat.codes.astype("Int32") + 1).where(column.notna())
        classes = ["ordered", "factor"] if column.cat.ordered else "factor"
        levels = labels(map(text_of, column.cat.categories))
        return with_attributes(_vector(codes), levels=levels, **{"class": classes})
    if is_factor(column):
        return r.StrSexpVector([r.NA_Character if pd.isna(text) else str(text) for text in column])
    if kind == "complex":
        raise InputError("complex numbers cannot be sent to R")
    numbers = np.ascontiguousarray(as_numbers(column))
    vector = r.FloatSexpVector.from_memoryview(numbers.data) if len(numbers) else call("numeric")
    if np.isnan(numbers).any():  # pandas' NaN means missing
        vector = call("replace", vector, call("is.na", vector), r.FloatSexpVector([r.NA_Real]))
    if kind == "boolean":
        return call("as.logical", vector)
    if kind == "integer" and not (np.abs(numbers) >= 2**31).any():
        return call("as.integer", vector)
    return call(".POSIXct", vector, "UTC") if kind.startswith("date") else vector


class RFailedError(BridgeError):
    """R ran, and stopped with this message."""


@exclusive()
def evaluate(
    code: str, inputs: Mapping[str, Any] | None = None, packages: Iterable[str] = ()
) -> Any:
    """The value of our own R code, which may call the functions in session.R."""
    packages = list(packages)
    if absent := missing_packages(packages):
        raise BridgeError(f"R lacks {', '.join(absent)}. {how_to_install(absent)}")
    value, failure = _run()(as_r(code), as_r(dict(inputs or {})), as_r(bool(packages)))
    if len(failure or ()):
        raise RFailedError(" ".join(failure[0].split()))
    return value


def missing_packages(packages: Iterable[str]) -> list[str]:
    code = "requireNamespace(name, quietly = TRUE)"
    return [name for name in packages if not evaluate(code, {"name": name})[0]]


def versions(packages: Iterable[str]) -> dict[str, str]:
    code = "utils::packageDescription(name)$Version"
    found = {name: evaluate(code, {"name": name})[0] for name in packages}
    return {"R": evaluate("as.character(getRversion())")[0], **found}


@cache
def _run() -> Any:
    """The last function in session.R."""
    scope = call("new.env", parent=call("as.environment", as_r("package:stats")))
    return call("eval", robjects().rinterface.parse(source("session.R")), scope)
