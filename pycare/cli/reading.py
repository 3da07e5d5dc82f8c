"""A table from a file. Nothing is guessed: what was read is checked, and errors name the flag."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from pycare.core.compat import EXACT_FLOATS
from pycare.core.errors import InputError
from pycare.core.extras import import_extra
from pycare.core.types import BoolArray
from pycare.design.frames import non_numeric_columns, require_frame, with_columns

# pandas would also take the factor levels "None" and "null" for missing.
_MISSING = ["", "NA", "NaN", "nan"]
WHITE_SPACE = r"\s+"
_LAYOUT = "check --sep, --decimal and --skip-rows"


def read_table(
    path: Path,
    *,
    sep: str = ",",
    decimal: str = ".",
    skip_rows: int = 0,
    encoding: str = "utf-8",
    text: Iterable[str | int] = (),
) -> pd.DataFrame:
    """Row names become the index; without them, rows count from 1.

    The `text` columns, given by name or position, stay text.
    """
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r}")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path)
    spaced = sep in (" ", WHITE_SPACE)
    read: Callable[..., Any] = partial(
        pd.read_csv,
        path,
        sep=sep,
        skiprows=skip_rows,
        encoding=encoding,
        skipinitialspace=not spaced,
        keep_default_na=False,
    )
    try:
        # The start as it is written, since pandas renames blank and repeated names.
        header = [name.strip() for name in read(header=None, nrows=1, dtype=str).iloc[0]]
        if len(header) == 1:
            raise InputError(f"the header is a single column, {header[0][:40]!r}: {_LAYOUT}")
        first = read(nrows=1, dtype=str)
        frame = read(
            decimal=decimal,
            na_values=_MISSING,
            dtype=dict.fromkeys(text, str),
            low_memory=False,
            **EXACT_FLOATS,
        )
        if frame.iloc[:, -1].isna().any():
            # pandas pads short rows, and only its Python engine shows it. That engine skips more
            # lines as blank, so the mask of empty rows comes from the engine that read the frame.
            _check_rows_are_whole(read(dtype=str, engine="python"))
            frame = frame[_is_written(read(dtype=str))]
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"the file is not {encoding} text: pass its --encoding, such as cp1252 or utf-16, or "
            "save a spreadsheet as CSV"
        ) from error
    except pd.errors.EmptyDataError as error:
        where = " after --skip-rows" if skip_rows else ""
        raise InputError(f"the file is empty{where}") from error
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"the file is not a table ({cause}): {_LAYOUT}") from error
    except (InputError, ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise InputError(
            f"{path.name!r} cannot be read, and may be cut off or damaged: {error}"
        ) from error
    if frame.empty:
        raise InputError("the file has a header but no rows")
    if isinstance(first.index, pd.RangeIndex):
        frame.index += 1
    else:  # pandas takes a field without a heading for row names, as R's write.table means it
        could_be_data = frame.index.dtype.kind == "f" and not spaced
        ends_in_separator = first.iloc[0, -1] == "" and frame.iloc[:, -1].isna().all()
        if could_be_data or ends_in_separator or frame.index.nlevels > 1:
            raise InputError(f"the rows have more fields than the header has names: {_LAYOUT}")
    return _with_clean_columns(_with_row_names(frame.set_axis(header, axis=1)))


def _is_written(cells: pd.DataFrame) -> BoolArray:
    """False for a spreadsheet's empty rows. A row with a name, or full of NA, is an observation."""
    fields = cells.reset_index(drop=isinstance(cells.index, pd.RangeIndex), allow_duplicates=True)
    return fields.fillna("").ne("").any(axis=1).to_numpy()


def _check_rows_are_whole(cells: pd.DataFrame) -> None:
    short = cells.iloc[:, -1].isna() & _is_written(cells)
    if short.any():
        raise InputError(f"data row {short.argmax() + 1} has too few fields: {_LAYOUT}")


def _read_parquet(path: Path) -> pd.DataFrame:
    pyarrow = import_extra("pyarrow", "parquet")
    try:
        frame = pd.read_parquet(path)
    except (ValueError, OSError, KeyError, TypeError, pyarrow.ArrowException) as error:
        raise InputError(f"the file is not Parquet, or is damaged: {error}") from error
    if frame.empty:
        raise InputError("the file has no rows")
    return frame


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns[0] == "" and frame.iloc[:, 0].notna().any():  # R's write.csv
        return frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].rename(None))
    return frame


def _with_clean_columns(frame: pd.DataFrame) -> pd.DataFrame:
    nameless = frame.columns == ""
    if frame.loc[:, nameless].notna().any(axis=None):
        raise InputError(
            "a column has values but no name: name it, or if a title is above the header, "
            "pass --skip-rows"
        )
    frame = require_frame(frame.loc[:, ~nameless], "the file")
    texts = [name for name in non_numeric_columns(frame) if infer_dtype(frame[name]) == "string"]
    return with_columns(frame, {name: frame[name].str.strip() for name in texts})
