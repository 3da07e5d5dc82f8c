"""An analysis as a folder that anyone with R can run."""

import re
from itertools import groupby, product
from os import PathLike
from pathlib import Path
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, LimitError, listing
from pycare.core.options import setting
from pycare.design.frames import is_factor, non_numeric_columns, with_columns
from pycare.rbridge.code import call, how_to_install, is_name, name, packages_in, source, string
from pycare.rbridge.twins import NoTwinError, Output, Twin, analysis_of, listed
from pycare.report.results import Results

FILES = ("analysis.R", "data.csv", "expected.csv")
_LARGE_CELLS = 5_000_000
_BYTES_PER_CELL = 20
_CLASSES = {"float64": "numeric", "boolean": "logical", "category": "character"}
# R would read these as a gap or trim them, and a spreadsheet would run them.
_AWKWARD = re.compile(r"(NA)?$|[-+=@' ]|.* $")


def write_script(
    results: Results[Any], folder: str | PathLike[str], *, force: bool = False
) -> Path:
    """Write an analysis as an R script that repeats it, and stops if R's numbers differ.

    This needs no R. The script is the analysis that `compare` runs, and it uses only R and the
    reference packages. ``data.csv`` holds the columns of your data that the analysis reads, to the
    last bit, so take the same care with the folder as with the data.

    Parameters
    ----------
    results
        Any that `compare` takes.
    folder
        It gets ``analysis.R``, ``data.csv`` and ``expected.csv``, and is made if it does not exist.
    force
        Whether to replace those files, and to write data of more than about 100 MB.

    Returns
    -------
    Path
        Of the script. Run it from its folder, with ``Rscript analysis.R``.

    Raises
    ------
    InputError
        If R's packages cannot do this analysis, or if it would need `force`.

    References
    ----------
    R Core Team. *R: A Language and Environment for Statistical Computing*. R Foundation for
    Statistical Computing, Vienna.

    Examples
    --------
    >>> import tempfile
    >>> import pycare
    >>> results = pycare.calc_relimp("Fertility ~ .", pycare.datasets.load_swiss())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     script = pycare.rbridge.write_script(results, folder).read_text()
    >>> "model <- lm(Fertility ~ ., d)" in script
    True
    """
    paths = script, data, expected = [Path(folder) / file for file in FILES]
    if not force and (present := [path.name for path in paths if path.exists()]):
        remedy = f"{setting('force', True)} writes over what is there"
        raise InputError(f"{str(folder)!r} already holds {listing(present)}: {remedy}")
    try:
        twin = analysis_of(results)
    except NoTwinError as reason:
        raise InputError(f"R cannot do this: {reason}") from None
    if not force and twin.data.size > _LARGE_CELLS:
        size = twin.data.size * _BYTES_PER_CELL / 1e6
        raise LimitError(f"data.csv may take {size:,.0f} MB: {setting('force', True)} writes it")
    table, reading = _written(twin.data)
    Path(folder).mkdir(parents=True, exist_ok=True)
    # R reads 17 digits back exactly, but not always the shortest digits that would do for Python.
    table.to_csv(data, index=False, float_format="%.17g", na_rep="NA")
    _expected(twin.outputs).to_csv(expected, index=False, float_format="%.17g", na_rep="NA")
    script.write_text(_script(twin, reading), "utf-8")
    return script


def _script(twin: Twin, reading: list[str]) -> str:
    packages = packages_in(twin.code)
    notes = [
        "An analysis from pycare, repeated in R. Run it in this folder with: Rscript analysis.R",
        f"It needs packages from CRAN. {how_to_install(packages)}" if packages else None,
        twin.caveat,
        *(f"R may be wrong here, and the check may stop. {fault}" for fault in twin.faults),
    ]
    found = [] if twin.leaves("found") else [f"found <- {listed(twin.outputs)}"]
    paragraphs = [
        [*(f"# {line}" for note in filter(None, notes) for line in wrap(note, 98)), *reading],
        [twin.code, "print(fit)"],
        ["# Stop unless these are pycare's numbers.", *found, source("check.R")],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def _spelling(text: str) -> str:
    """Text as it stands in a file: as it is, or else escaped, after an apostrophe."""
    is_plain = text.isprintable() and not _AWKWARD.match(text)
    return text if is_plain else f"'{string(text)[1:-1].replace(' ', chr(92) + 'u0020')}"


def _written(data: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The table for data.csv, and the steps that make the data of it again."""
    numbered = enumerate(data.columns, 1)
    steps = [f"names(d)[{j}] <- {string(each)}" for j, each in numbered if _spelling(each) != each]
    texts = {}
    for label in (label for label in non_numeric_columns(data) if is_factor(data[label])):
        factor, column = data[label].astype("category").cat, f"d${name(label)}"
        levels = factor.categories.tolist()
        spellings = list(map(_spelling, levels))
        texts[label] = factor.rename_categories(spellings)
        labels = None if spellings == levels else levels
        restored = call(
            "factor", [column], levels=spellings, labels=labels, ordered=factor.ordered or None
        )
        if isinstance(data[label].dtype, pd.CategoricalDtype):
            steps.append(f"{column} <- {restored}")
        elif labels:
            steps.append(f"{column} <- as.character({restored})")
    table = with_columns(data, texts).rename(columns=_spelling)
    return table, [f"d <- {_reading(table)}", *steps]


def _reading(table: pd.DataFrame) -> str:
    """Without the classes, R would read the label 01 as a number, and its integers overflow."""
    kinds = [string(_CLASSES[dtype.name]) for dtype in table.dtypes]
    runs = [(kind, len(list(run))) for kind, run in groupby(kinds)]
    classes = call("c", [kind if n == 1 else f"rep({kind}, {n})" for kind, n in runs])
    given = ['"data.csv"', f"colClasses = {classes if len(runs) > 1 else kinds[0]}"]
    if not all(map(is_name, table.columns)):
        given.append("check.names = FALSE")
    # No encoding is declared: R then reads the data as it reads the script, in any locale.
    return call("read.csv", given)


def _expected(outputs: tuple[Output, ...]) -> pd.DataFrame:
    rows = []
    for number, output in enumerate((each for each in outputs if each.in_r), 1):
        label, tolerance = _spelling(output.name), output.allowance(output.values)
        for item, value in zip(_items(output.ours), output.values, strict=True):
            rows.append((number, label, item, value, tolerance))
    return pd.DataFrame(rows, columns=["check", "output", "item", "value", "tolerance"])


def _items(values: Any) -> Any:
    """What each number is of, for the reader: its labels, or else its position."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return np.arange(np.size(values)) + 1
    return [_spelling(", ".join(map(str, item[::-1]))) for item in product(*values.axes[::-1])]
