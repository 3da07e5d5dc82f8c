"""The files of SPSS and Stata. pyreadstat reads all but the weights and the survey design."""

import codecs
import re
from itertools import accumulate, product
from math import ceil
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from pycare.core.dependencies import import_extra
from pycare.core.errors import InputError
from pycare.core.options import option
from pycare.design.frames import non_numeric_columns, with_columns
from pycare.files.contents import Contents, Layout, reporting_damage

_DATE_FORMAT = re.compile(r"[AEJS]?DATE|YMDHMS|D?TIME|%t[cCd]|%d")
# The characteristics in which xtset and svyset keep their columns.
_STATA_DESIGN = {
    "iis": "clusters",
    "_svy_su1": "clusters",
    "_svy_strata1": "strata",
    "_svy_wvar": "weights",
}


def read_labelled(path: Path, layout: Layout) -> Contents:
    """User-defined missing codes, Stata's .a to .z and empty strings are gaps."""
    kind = path.suffix.lower()[-3:]
    notes = {}
    with reporting_damage(path):
        try:
            frame, dictionary = _read(path, kind, layout.encoding)
        except OverflowError:
            frame, dictionary = _read(path, kind, layout.encoding, disable_datetime_conversion=True)
            formats = dictionary.original_variable_types
            dates = [name for name in frame if _DATE_FORMAT.match(formats[name] or "")]
            notes["a date in the file is out of range, so {} holds the stored numbers"] = dates
    frame = frame.infer_objects().set_axis(pd.RangeIndex(1, len(frame) + 1))
    numbers, types = frame.select_dtypes("number").columns, dictionary.readstat_variable_types
    columns = {name: frame[name].astype("float32") for name in numbers if types[name] == "float"}
    columns |= {name: frame[name].mask(frame[name] == "") for name in non_numeric_columns(frame)}
    nominal = [name for name in numbers if dictionary.variable_measure.get(name) == "nominal"]
    notes[f"{{}} is declared nominal, but is read as numbers (see {option('factor')})"] = [
        name for name in nominal if frame[name].nunique() > 2
    ]
    read_design = {"sav": _sav_design, "por": _por_design, "dta": _dta_design}[kind]
    design = read_design(path.read_bytes(), dictionary)
    return Contents(
        with_columns(frame, columns),
        layout,
        labels={name: text for name, text in dictionary.column_names_to_labels.items() if text},
        value_labels=dictionary.variable_value_labels,
        design={role: name for role, name in design.items() if name and name in frame},
        notes=notes,
    )


def _read(path: Path, kind: str, encoding: str | None, **options: Any) -> tuple[Any, Any]:
    pyreadstat = import_extra("pyreadstat", "stata" if kind == "dta" else "spss")
    if encoding and kind == "por":
        raise InputError(
            f"a .por file has its own table of characters, and no {option('encoding')}"
        )
    try:
        if encoding:  # iconv knows iso8859-1, but not Python's latin-1
            options["encoding"] = codecs.lookup(encoding).name
        return getattr(pyreadstat, f"read_{kind}")(str(path), **options)
    except (LookupError, UnicodeError, pyreadstat.ReadstatError) as error:
        if not re.search("encoding|codec|character set", str(error)):
            raise
        raise InputError(
            f"the text of {path.name!r} cannot be decoded ({error}): pass its "
            f"{option('encoding')}, such as cp1252"
        ) from error


def _sav_design(content: bytes, dictionary: Any) -> dict[str, str | None]:
    """The header gives the weight's place in a row, in units of 8 bytes that count from 1."""
    order: Literal["little", "big"] = "little" if content[64] else "big"
    place = int.from_bytes(content[76:80], order)
    units = map(_units, dictionary.original_variable_types.values())
    name_at = dict(zip(accumulate(units, initial=1), dictionary.column_names, strict=False))
    return {"weights": name_at.get(place)}


def _units(spss_format: str | None) -> int:
    text = re.fullmatch(r"A(\d+)", spss_format or "")
    width = int(text[1]) if text else 8
    # Past 255 bytes, text is kept in pieces of 252 that take 32 units each.
    whole_pieces = (width - 1) // 252 if width > 255 else 0
    return 32 * whole_pieces + ceil((width - 252 * whole_pieces) / 8)


def _por_design(content: bytes, dictionary: Any) -> dict[str, str | None]:
    """Record 6 names the weight. It follows the count of variables (4) and the precision (5)."""
    head = b"".join(content[:2000].splitlines())
    found = re.search(rb"4\w+/(?:5\w+/)?6([1-8])/(.{8})", head)
    return {"weights": found[2][: int(found[1])].decode("latin-1")} if found else {}


def _dta_design(content: bytes, dictionary: Any) -> dict[str, str | None]:
    """A characteristic is its owner and its name, in 33 or 129 bytes each, and then its text."""
    design: dict[str, str | None] = {}
    for (key, role), size in product(_STATA_DESIGN.items(), (33, 129)):
        owner, name = (rf"{word}\0.{{{size - len(word) - 1}}}" for word in ("_dta", key))
        if found := re.search(rf"(?s){owner}{name}([^\0]+)".encode(), content):
            design[role] = found[1].decode(errors="replace")
    return design
