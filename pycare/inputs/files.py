"""A table from a file. Nothing is guessed: what was read is checked, and errors name the flag."""

from functools import partial
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from pycare.errors import InputError
from pycare.extras import import_extra
from pycare.inputs.frames import non_numeric_columns, require_frame, with_columns

# pandas would also take the factor levels "None" and "null" for missing.
_MISSING = ["", "NA", "NaN", "nan"]
_LAYOUT = "check --sep, --decimal and --skip-rows"


def read_table(
    path: Path, *, sep: str = ",", decimal: str = ".", skip_rows: int = 0, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Row names become the index; without them, rows count from 1."""
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r}")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path)
    read = partial(
        pd.read_csv,
        path,
        sep=sep,
        skiprows=skip_rows,
        encoding=encoding,
        skipinitialspace=True,
        keep_default_na=False,
    )
    try:
        # The start as it is written, since pandas renames blank and repeated names.
        header = [name.strip() for name in read(header=None, nrows=1, dtype=str).iloc[0]]
        if len(header) == 1:
            raise InputError(f"the header is a single column, {header[0][:40]!r}: {_LAYOUT}")
        # pandas takes a field without a heading for row names, as R's write.table means it.
        has_spare_field = not isinstance(read(nrows=1, dtype=str).index, pd.RangeIndex)
        frame = read(decimal=decimal, na_values=_MISSING, low_memory=False)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"the file is not {encoding} text: pass its --encoding, such as cp1252 or utf-16, or "
            "save a spreadsheet as CSV"
        ) from error
    except pd.errors.EmptyDataError as error:
        raise InputError("the file is empty" + " after --skip-rows" * bool(skip_rows)) from error
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"the file is not a table ({cause}): {_LAYOUT}") from error
    if frame.empty:
        raise InputError("the file has a header but no rows")
    return _with_clean_columns(_with_row_labels(frame.set_axis(header, axis=1), has_spare_field))


def _read_parquet(path: Path) -> pd.DataFrame:
    import_extra("pyarrow", "parquet")
    try:
        return pd.read_parquet(path)
    except ValueError as error:
        raise InputError(f"the file is not Parquet: {error}") from error


def _with_row_labels(frame: pd.DataFrame, has_spare_field: bool) -> pd.DataFrame:
    index = frame.index
    if not has_spare_field:
        frame = frame.set_axis(index + 1)
    elif not _are_row_names(index) or frame.iloc[:, -1].isna().all():
        raise InputError(f"the rows have more fields than the header has names: {_LAYOUT}")
    frame = frame.dropna(how="all")  # a spreadsheet's empty rows
    if frame.columns[0] == "" and frame.iloc[:, 0].notna().any():  # R's write.csv
        return frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].rename(None))
    return frame


def _are_row_names(index: pd.Index) -> bool:
    return index.nlevels == 1 and index.is_unique and index.dtype.kind != "f"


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
