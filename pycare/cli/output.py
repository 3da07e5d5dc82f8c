"""A result as the text or the picture that was asked for, written with nothing left half done."""

import io
import json
import os
import re
import secrets
import shutil
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pycare.cli.analyses import Analysis
from pycare.cli.arguments import FRAME_FORMATS
from pycare.cli.study import Study
from pycare.core.dependencies import import_extra
from pycare.core.errors import InputError, PycareWarning, listing, warn
from pycare.design.containers import bed_matrix, open_plink
from pycare.files.contents import Layout, note
from pycare.files.reading import read_contents
from pycare.report.labels import Labeller
from pycare.report.results import names_of
from pycare.report.tables import csv_text
from pycare.selection.results import SelectionResults


def labels_of(analysis: Analysis, study: Study, args: Namespace) -> dict[str, str]:
    """Those of --labels go over those of the file. A codebook may hold other names too."""
    names = names_of(analysis.results)
    known, labels = names.whole | names.used, dict(study.labels)
    if args.labels is not None:
        given = _read_labels(args.labels, args.encoding)
        # An interaction or a dummy is made of known names. The result checks that it has it.
        known |= {n for n in given if known.issuperset(re.sub(r"\[.*?\]", "", n).split(":"))}
        columns = known.union(study.table.columns)
        by_case = {name.casefold(): name for name in columns}
        given = {(n if n in columns else by_case.get(n.casefold(), n)): t for n, t in given.items()}
        if columns.isdisjoint(given):
            raise InputError(f"--labels names no column of the data, only {listing(given)}")
        if unknown := [name for name in list(given)[1:] if name not in columns]:
            note(f"--labels names {listing(unknown)}, which the model lacks")
        labels |= given
    return {name: text for name, text in labels.items() if name in known}


def _read_labels(path: Path, encoding: str | None) -> dict[str, str]:
    """Two columns, of names and of texts. A header is then a name that no column has."""

    def numbered(row: list[str]) -> list[str]:
        return [row[0] and "0", *map(str, range(1, len(row)))]  # R's row names have no heading

    layout = Layout(header_rows=1, encoding=encoding, ids=(0, 1), names_for=numbered)
    try:
        table = read_contents(path, layout).frame.dropna(axis=1, how="all")
    except InputError as error:
        raise InputError(f"--labels: {error}") from error
    if table.shape[1] == 1 and not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index()  # the names were row names
    if table.shape[1] != 2:
        raise InputError(f"--labels needs two columns, a name and its text, not {table.shape[1]}")
    names, texts = (column for _, column in table.dropna().drop_duplicates().astype(str).items())
    if not names.is_unique:
        raise InputError(f"--labels gives {listing(names[names.duplicated()])} two texts")
    return dict(zip(names, texts, strict=True))


def note_the_data(analysis: Analysis) -> None:
    """CSV and JSON have no room for what a summary says about the data."""
    for schema in names_of(analysis.whole).schemas:
        if schema.n_dropped:
            note(f"rows dropped for their gaps: {schema.n_dropped:,}; rows used: {schema.nobs:,}")
        if schema.n_filled:
            note(f"gaps filled with means: {schema.n_filled:,}")
        for sentence in schema.notes:
            note(sentence)


def render(analysis: Analysis, args: Namespace, labels: dict[str, str]) -> bytes:
    """A workbook, or text in UTF-8."""
    if args.format in FRAME_FORMATS:
        return _frame_as_text(analysis, args, labels).encode(errors="backslashreplace")
    shown = {"top": args.top or None, "labels": labels}  # --top 0 shows all rows
    summary = analysis.results.summary(digits=args.digits, **shown, **analysis.options)
    if args.format == "xlsx":
        summary.to_excel(workbook := io.BytesIO())
        return workbook.getvalue()
    text = getattr(summary, f"as_{args.format}")()
    return f"{text}\n".encode(errors="backslashreplace")


def _frame_as_text(analysis: Analysis, args: Namespace, labels: dict[str, str]) -> str:
    frame = _names_first(analysis.results.to_frame(**analysis.options))
    if args.labels is not None:
        label = Labeller.of(names_of(analysis.results), labels)
        for name in frame.columns.intersection(["term", "terms", "other", "source", "target"]):
            frame[f"{name}_label"] = frame[name].map(label)
    cells = frame.astype(object).where(frame.notna(), None)
    if args.format == "json":  # pandas' own writer rounds
        records = cells.to_dict("records")
        return json.dumps(records, indent=2, ensure_ascii=False, default=str) + "\n"
    rows = [frame.columns, *cells.to_numpy()]
    return csv_text(["" if cell is None else str(cell) for cell in row] for row in rows)


def draw(analysis: Analysis, args: Namespace, labels: dict[str, str]) -> bytes:
    import_extra("matplotlib", "plot").use("Agg")
    from matplotlib import pyplot

    path, figure = args.plot, _plot(analysis, args, labels).figure
    kind, picture = path.suffix[1:].lower(), io.BytesIO()
    try:
        if kind not in figure.canvas.get_supported_filetypes():
            raise InputError(
                f"--plot needs a name that ends in .png, .pdf or .svg, not {path.name!r}"
            )
        figure.savefig(picture, format=kind, dpi=200)
    except RuntimeError as error:  # as when a format needs a program that is not installed
        raise InputError(f"--plot cannot draw {path.name!r}: {error}") from error
    finally:
        pyplot.close(figure)
    return picture.getvalue()


def _plot(analysis: Analysis, args: Namespace, labels: dict[str, str]) -> Any:
    if args.plot_kind not in ("qq", "manhattan"):
        if isinstance(analysis.results, SelectionResults):
            return analysis.results.plot()
        return analysis.results.plot(top=args.top or None, labels=labels, **analysis.options)
    if args.plot_kind == "qq":
        return analysis.whole.plot_qq()
    reader, cutoff = open_plink(args.file), None
    if args.select in ("bh", "by", "pvalue", "hc") and analysis.results.names:
        cutoff = analysis.whole.pvalues[analysis.results.names].max()
    names = bed_matrix(reader).names
    places = pd.Series(reader.chromosome, names), pd.Series(reader.bp_position, names)
    return analysis.whole.plot_manhattan(*places, cutoff=cutoff)


def _names_first(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns[0] == "source":  # edges, whose index only numbers them
        return frame
    if frame.index.name == "terms":  # tuples
        return frame.rename(index=" + ".join).reset_index()
    if frame.index.nlevels > 1:
        return frame.reset_index()
    return (frame.set_index("term") if "term" in frame else frame).rename_axis("term").reset_index()


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then put them in place of the old ones."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            target = Path(os.path.realpath(path))
            if not _can_be_replaced(path, target.parent):
                path.write_bytes(content)
                continue
            draft = drafts[target] = target.with_name(f".pycare-{secrets.token_hex(8)}")
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            draft.write_bytes(content)
        for path, draft in drafts.items():
            draft.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write to {str(path)!r}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _can_be_replaced(path: Path, folder: Path) -> bool:
    """False for a pipe or a device, and in a folder that takes no new file."""
    return (path.is_file() or not path.exists()) and os.access(folder, os.W_OK)


def show(text: str, kind: str) -> None:
    """Print text of this format, with escapes for what the terminal's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        if kind == "json":
            text = json.dumps(json.loads(text), indent=2) + "\n"
        elif kind == "html":
            text = text.encode("ascii", "xmlcharrefreplace").decode()
        else:
            text = text.encode(encoding, "backslashreplace").decode(encoding)
            warn(f"characters outside {encoding} are escaped; --output writes UTF-8", PycareWarning)
    try:
        print(text, end="", flush=True)
    except OSError:  # keep Python from trying again, and complaining, at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
