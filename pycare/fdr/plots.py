"""The QQ and Manhattan plots of p-values."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtri

from pycare.core.errors import InputError, listing
from pycare.core.options import check_fraction
from pycare.core.types import Data, FloatArray, IntArray
from pycare.design.frames import as_numbers
from pycare.fdr.mixture import adjusted_pvalues
from pycare.report.plots import COLOURS, axes_or_new, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PVALUE_AXIS = "−log₁₀ p"
_GRID = 1200, 400  # cells across and up, each smaller than a marker
_ALWAYS_DRAWN = 2000  # the highest points, so that zooming in on them loses none
_LEVEL = 0.05
_AFTER_NUMBERS = {"X": 0, "Y": 1, "XY": 2, "M": 3, "MT": 3}
_MAX_VECTOR_POINTS = 5000  # more are drawn as an image, which keeps a PDF small
_LABEL_ROOM = 0.014  # of the axis, for each character of a label


def plot_qq(pvalues: FloatArray, ax: "Axes | None") -> "Axes":
    """NaN is no test. The band is pointwise, and for independent tests."""
    ascending = np.sort(pvalues[~np.isnan(pvalues)])
    m = len(ascending)
    if not m:
        raise InputError("there are no p-values to draw")
    expected, observed = minus_log10(np.arange(1, m + 1) / (m + 1)), minus_log10(ascending)
    # The k-th smallest of m uniform values is Beta(k, m + 1 - k).
    k = np.unique(np.geomspace(1, m, 300).round().astype(np.intp))
    low, high = (minus_log10(betaincinv(k, m + 1 - k, tail)) for tail in (0.975, 0.025))
    shown = visible(expected, observed)

    ax = axes_or_new(ax)
    ax.fill_between(expected[k - 1], low, high, color="0.87", lw=0, label="95% band for pure noise")
    ax.plot([0, expected[0]], [0, expected[0]], color="0.4", lw=0.8)
    ax.plot(expected[shown], observed[shown], "o", ms=3, mew=0, color=COLOURS[0])
    ax.set(xlabel=f"Expected {PVALUE_AXIS}", ylabel=f"Observed {PVALUE_AXIS}")
    ax.set_title(f"Inflation factor {inflation(ascending):.3f}", loc="left", fontsize="medium")
    ax.legend(frameon=False, loc="upper left")
    return ax


def inflation(pvalues: FloatArray) -> float:
    """The median p-value as a chi-squared statistic, over what pure noise gives."""
    return float(chdtri(1, np.median(pvalues)) / chdtri(1, 0.5))


def minus_log10(pvalues: FloatArray) -> FloatArray:
    return -np.log10(np.maximum(pvalues, np.finfo(np.float64).tiny))


def visible(x: FloatArray, y: FloatArray) -> IntArray:
    """The positions of the highest points, and of one point in each cell of a fine grid."""
    across, up = (
        ((values - values.min()) / (np.ptp(values) or 1) * cells).astype(np.intp)
        for values, cells in zip((x, y), _GRID, strict=True)
    )
    in_cell = np.full((_GRID[0] + 1, _GRID[1] + 1), -1)
    in_cell[across, up] = np.arange(len(x))
    n_highest = min(_ALWAYS_DRAWN, len(y))
    return np.union1d(in_cell[in_cell >= 0], np.argpartition(y, -n_highest)[-n_highest:])


def plot_manhattan(
    pvalues: pd.Series, chromosomes: Data, positions: Data, ax: "Axes | None", cutoff: float | None
) -> "Axes":
    """NaN is no test. Without a `cutoff`, the line is Benjamini and Hochberg's."""
    tested = pvalues.notna().to_numpy()
    if not tested.any():
        raise InputError("there are no p-values to draw")
    p = pvalues.to_numpy()[tested]
    codes, names = _numbered(_aligned(chromosomes, pvalues.index, "chromosomes")[tested])
    places = as_numbers(_aligned(positions, pvalues.index, "positions")[tested])
    if not np.isfinite(places).all():
        raise InputError("positions must be finite", argument="positions")
    line, label = _line(p, cutoff)
    x, centres = _end_to_end(codes, places)
    y = minus_log10(p)
    shown = visible(x, y)

    ax = axes_or_new(ax, height=3.4)
    for parity, colour in enumerate((COLOURS[0], COLOURS[7])):
        own = shown[codes[shown] % 2 == parity]
        (points,) = ax.plot(x[own], y[own], "o", ms=3, mew=0, color=colour)
        points.set_rasterized(len(shown) > _MAX_VECTOR_POINTS)
    ax.axhline(-np.log10(line), color=COLOURS[1], lw=0.9, ls="--", label=label)
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    _label_chromosomes(ax, centres, names, x.max() or 1)
    ax.set(xlabel="Chromosome", ylabel=PVALUE_AXIS, ylim=(0, 1.05 * max(y.max(), -np.log10(line))))
    ax.margins(x=0.01)
    return ax


def _aligned(values: Data, columns: pd.Index, argument: str) -> pd.Series:
    """A Series that only counts its rows, as one from a file does, goes by position."""
    given = pd.Series(values) if np.ndim(values) == 1 else None
    if given is not None and not given.index.equals(pd.RangeIndex(len(given))):
        if not given.index.is_unique:
            repeated = listing(given.index[given.index.duplicated()].unique())
            raise InputError(f"{argument} lists {repeated} more than once", argument=argument)
        given = given.reindex(columns)
    if given is None or len(given) != len(columns):
        raise InputError(
            f"{argument} must have a value for each of the {len(columns):,} columns, or be a "
            "Series that is indexed by their labels",
            argument=argument,
        )
    if given.hasnans:
        absent = listing(columns[given.isna().to_numpy()])
        raise InputError(f"{argument} has no value for {absent}", argument=argument)
    return given.rename(argument)


def _numbered(chromosomes: pd.Series) -> tuple[IntArray, list[str]]:
    """Each column's chromosome as its place in the natural order, and their names in that order."""
    codes, found = pd.factorize(chromosomes)
    texts = [re.sub(r"^chr|\.0$", "", str(name), flags=re.IGNORECASE) for name in found]
    names = sorted(set(texts), key=_natural_order)
    return pd.Index(names).get_indexer(pd.Index(texts))[codes], names


def _natural_order(name: str) -> tuple[int, list[str | int]]:
    """1, 2, ..., 10, ..., then X, Y and the mitochondrion, then anything else."""
    group = -1 if name[:1].isdecimal() else _AFTER_NUMBERS.get(name.upper(), len(_AFTER_NUMBERS))
    return group, [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _end_to_end(codes: IntArray, positions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The positions with the chromosomes laid in a row, and the middle of each."""
    extremes = pd.Series(positions).groupby(codes).agg(["min", "max"])
    first, last = extremes.to_numpy().T
    lengths = last - first
    with_gaps = lengths + (0.005 * lengths.sum() or 1)
    starts = np.cumsum(with_gaps) - with_gaps
    return positions + (starts - first)[codes], starts + lengths / 2


def _line(pvalues: FloatArray, cutoff: float | None) -> tuple[float, str]:
    if cutoff is not None:
        return check_fraction("cutoff", cutoff, closed=False), f"p = {cutoff:.2g}"
    n_found = int(np.count_nonzero(adjusted_pvalues(pvalues) <= _LEVEL))
    line = _LEVEL * max(n_found, 1) / len(pvalues)
    return line, f"False discovery rate {_LEVEL} (p = {line:.2g})"


def _label_chromosomes(ax: "Axes", centres: FloatArray, names: list[str], span: float) -> None:
    """Each label that has room."""
    ticks, labels, taken_to = [], [], -np.inf
    for centre, name in zip(centres, map(plain, names), strict=True):
        half = (len(name) + 0.5) * _LABEL_ROOM * span / 2
        if centre - half >= taken_to:
            ticks.append(centre)
            labels.append(name)
            taken_to = centre + half
    ax.set_xticks(ticks, labels, fontsize="small")
