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
from typing import Any, NamedTuple

import pandas as pd

from pycare.cli.analyses import Analysis
from pycare.cli.study import Study, is_plink, read_labels
from pycare.core.dependencies import import_extra
from pycare.core.errors import InputError, PycareWarning, listing, warn
from pycare.core.options import check_count
from pycare.design.containers import bed_matrix, open_plink
from pycare.fdr.plots import plot_manhattan, plot_qq
from pycare.files.contents import note
from pycare.report.labels import Labeller
from pycare.report.results import names_of
from pycare.report.summary import MOST_DIGITS, Summary
from pycare.report.tables import csv_text
from pycare.selection.results import SelectionResults

_FRAME_FORMATS = ("csv", "json")


def check_output(args: Namespace) -> None:
    if args.digits is not None:
        check_count("--digits", args.digits, most=MOST_DIGITS)
        if args.format in _FRAME_FORMATS:
            raise InputError(f"--digits rounds a summary; --format {args.format} keeps all digits")
    if _is_workbook(args):
        import_extra("openpyxl", "xlsx")


class Display(NamedTuple):
    """How much of a result is shown, and under which labels."""

    top: int | None
    labels: dict[str, str]


def display_of(analysis: Analysis, study: Study, args: Namespace) -> Display:
    """The labels of --labels go over those of the file. A codebook may hold other names too."""
    names = names_of(analysis.results)
    known, labels = names.whole | names.used, dict(study.labels)
    if args.labels is not None:
        given = read_labels(args.labels, args.encoding)
        # An interaction or a dummy is made of known names. The result checks that it has it.
        known |= {n for n in given if known.issuperset(re.sub(r"\[.*?\]", "", n).split(":"))}
        columns = known.union(study.table.columns, args.drop)
        by_case = {name.casefold(): name for name in columns}
        given = {(n if n in columns else by_case.get(n.casefold(), n)): t for n, t in given.items()}
        if columns.isdisjoint(given):
            raise InputError(f"--labels names no column of the data, only {listing(given)}")
        if unknown := [name for name in list(given)[1:] if name not in columns]:
            note(f"--labels names {listing(unknown)}, which the model lacks")
        labels |= given
    shown = {name: text for name, text in labels.items() if name in known}
    return Display(args.top or None, shown)  # --top 0 shows all rows


def note_the_data(analysis: Analysis, args: Namespace) -> None:
    """CSV and JSON have no room for what a summary says about the data."""
    if args.format not in _FRAME_FORMATS:
        return
    for schema in names_of(analysis.whole).schemas:
        if schema.n_dropped:
            note(f"rows dropped for their gaps: {schema.n_dropped:,}; rows used: {schema.nobs:,}")
        if schema.n_filled:
            note(f"gaps filled with means: {schema.n_filled:,}")
        for sentence in [*schema.notes, *(schema.covariates.notes if schema.covariates else ())]:
            note(sentence)


def render_file(analysis: Analysis, args: Namespace, display: Display) -> bytes:
    if not _is_workbook(args):
        return render(analysis, args, display).encode("utf-8", "backslashreplace")
    workbook = io.BytesIO()
    _summary(analysis, args, display).to_excel(workbook)
    return workbook.getvalue()


def _is_workbook(args: Namespace) -> bool:
    is_default = args.format == args.default_format
    return is_default and bool(args.output) and args.output.suffix.lower() == ".xlsx"


def _summary(analysis: Analysis, args: Namespace, display: Display) -> Summary:
    return analysis.results.summary(digits=args.digits, **display._asdict(), **analysis.options)


def render(analysis: Analysis, args: Namespace, display: Display) -> str:
    kind = args.format
    if kind not in _FRAME_FORMATS:
        return getattr(_summary(analysis, args, display), f"as_{kind}")() + "\n"
    frame = _labels_first(analysis.results.to_frame(**analysis.options))
    if args.labels is not None:
        label = Labeller.of(names_of(analysis.results), display.labels)
        for name in frame.columns.intersection(["term", "terms", "other", "source", "target"]):
            frame[f"{name}_label"] = frame[name].map(label)
    cells = frame.astype(object).where(frame.notna(), None)
    if kind == "json":  # pandas' own writer rounds
        return json.dumps(cells.to_dict("records"), indent=2, ensure_ascii=False) + "\n"
    rows = [frame.columns, *cells.to_numpy()]
    return csv_text(["" if cell is None else str(cell) for cell in row] for row in rows)


def check_plot_kind(args: Namespace) -> None:
    kind = getattr(args, "plot_kind", None)
    if kind and not args.plot:
        raise InputError("--plot-kind needs --plot")
    if kind == "manhattan" and not is_plink(args.file):
        raise InputError("--plot-kind manhattan needs a .bed file, whose .bim gives the positions")


def draw(analysis: Analysis, args: Namespace, display: Display) -> bytes:
    import_extra("matplotlib", "plot").use("Agg")
    from matplotlib import pyplot

    path, figure = args.plot, _plot(analysis, args, display).figure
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


def _plot(analysis: Analysis, args: Namespace, display: Display) -> Any:
    kind = getattr(args, "plot_kind", None)
    if kind not in ("qq", "manhattan"):
        shown = {} if isinstance(analysis.results, SelectionResults) else display._asdict()
        return analysis.results.plot(**shown, **analysis.options)
    pvalues = analysis.for_r.pvalues  # of all columns, even with --select
    if kind == "qq":
        return plot_qq(pvalues.to_numpy(), None)
    reader, cutoff = open_plink(args.file), None
    names = bed_matrix(reader).names
    if args.select in ("bh", "by", "pvalue", "hc") and analysis.results.names:
        cutoff = pvalues[analysis.results.names].max()
    places = pd.Series(reader.chromosome, names), pd.Series(reader.bp_position, names)
    return plot_manhattan(pvalues, *places, None, cutoff)


def _labels_first(frame: pd.DataFrame) -> pd.DataFrame:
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
