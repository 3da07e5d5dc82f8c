"""Several results of one kind, in one table and one plot."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.options import check_count
from pycare.core.types import Data
from pycare.report.labels import GivenLabels, Labeller, Names
from pycare.report.plots import (
    COLOURS,
    axes_or_new,
    hatch_negative,
    height_of_rows,
    key_to_hatching,
    label_rows,
    plain,
    set_title,
)
from pycare.report.results import Results, names_of
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Cell, Limits, Name, Number, Table, cell_of
from pycare.resampling.intervals import IntervalMethod
from pycare.resampling.streams import Rng, RSeed, as_stream
from pycare.segments.fit import (
    Segment,
    SegmentsEstimate,
    capitalised,
    problem_of,
    resample_segments,
)
from pycare.segments.grid import Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SegmentResults(Results[SegmentsEstimate]):
    """Results side by side, from the ``by`` of a result or from `side_by_side`.

    ``segments["North"]`` is one segment's own result, and a loop gives the segments' labels.
    """

    @property
    def estimates(self) -> pd.DataFrame:
        """Terms x segments, of the first metric; NaN where a segment has no such figure."""
        grid = Grid.of(self._estimate, method="t")  # any limits go unused, and these never warn
        return grid.wide(grid.metrics[0])

    @property
    def problems(self) -> dict[Hashable, str]:
        """For each segment that has no estimates, or no intervals, the reason."""
        return {k: each.problem for k, each in self._estimate.segments.items() if each.problem}

    def bootstrap(
        self,
        n_resamples: int = 1000,
        *,
        fixed: bool = False,
        rng: Rng = None,
        clusters: Data = None,
        strata: Data = None,
    ) -> "SegmentResults":
        """Resample each segment's shares.

        With clusters or strata, a segment's resamples draw the clusters of the whole sample, as
        R's survey does for a domain. Otherwise they draw its own rows.

        Parameters
        ----------
        n_resamples, fixed, clusters, strata
            As for `RelativeImportanceResults.bootstrap`. Labels are those of the whole data.
        rng
            A seed or generator, from which the segments draw one after another.

        Returns
        -------
        SegmentResults
            Of `BootstrapResults`, so that its table and its plot have intervals.
        """
        for results in self._estimate.fitted.values():
            if not hasattr(results, "bootstrap"):
                raise InputError(
                    f"{type(results).__name__} cannot be resampled: that is for the results of "
                    'RelativeImportance.fit, which has CAR scores as the metric "car"'
                )
        stream = as_stream(rng)

        def resample(results: Any) -> Any:
            sampling = {"clusters": clusters, "strata": strata}
            return results.bootstrap(n_resamples, fixed=fixed, rng=stream, **sampling)

        resampled = resample_segments(self._estimate, resample)
        return SegmentResults(replace(resampled, seed=rng if isinstance(rng, RSeed) else None))

    def to_frame(
        self,
        *,
        metric: str | None = None,
        conf_int: bool = False,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
    ) -> pd.DataFrame:
        """A row for each metric, segment and term; `estimates` has a column for each segment.

        Parameters
        ----------
        metric
            One metric of the shares, by default all. For other results it is a column of their
            frame, such as ``"score"``; by default the importance, or else the first real number.
        conf_int
            Whether to give the intervals of `RelativeImportanceResults.conf_int`, which need no
            bootstrap.
        alpha, method
            For intervals, as in `BootstrapResults.conf_int`, and with the same default method.

        Returns
        -------
        DataFrame
            The columns segment, nobs, metric, term, estimate, lower and upper if there are
            intervals, and problem, which says why a segment lacks figures.
        """
        return Grid.of(self._estimate, metric, alpha, method, conf_int).tidy()

    def summary(
        self,
        *,
        metric: str | None = None,
        conf_int: bool = False,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
        digits: int | None = None,
    ) -> Summary:
        """A row for each term and a column for each segment, with any intervals beneath.

        Parameters
        ----------
        metric, conf_int, alpha, method
            As for `to_frame`.
        top
            How many terms to show; None shows all.
        labels, digits
            A dict from names to the labels to show in their place, and the digits of the figures.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.
        """
        grid = Grid.of(self._estimate, metric, alpha, method, conf_int)
        return self._presented(segments_summary(grid, top), labels, digits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        metric: str | None = None,
        conf_int: bool = False,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
    ) -> "Axes":
        """A group of bars for each term, with a bar for each segment and any intervals.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        metric
            The metric to draw, as in `to_frame`; by default the first.
        conf_int, alpha, method, top, labels
            As for `summary`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        grid = Grid.of(self._estimate, metric, alpha, method, conf_int)
        return plot_segments(grid, ax, top, self._labeller(labels))

    def __getitem__(self, label: Hashable) -> Any:
        if label not in self._estimate.segments:
            raise InputError(f"there is no segment {listing([label])}, only {listing(self)}")
        segment = self._estimate.segments[label]
        if segment.results is None:
            raise InputError(problem_of(label, segment))
        return segment.results

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._estimate.segments)

    def __len__(self) -> int:
        return len(self._estimate.segments)

    def _names(self) -> Names:
        estimate = self._estimate
        own = Names(others=[] if estimate.name is None else [estimate.name])
        return Names.joined([*map(names_of, estimate.fitted.values()), own])

    def _headline(self) -> str:
        unfitted = len(self) - len(self._estimate.fitted)
        return f"{len(self)} segments" + (f", {unfitted} not fitted" if unfitted else "")


def side_by_side(results: Mapping[Any, Results[Any]]) -> SegmentResults:
    """One table and one plot of several results, such as those of two years or two responses.

    Parameters
    ----------
    results
        A dict from each heading to a result. All must be of one kind, and shares must be of one
        measure. A term that some of them lack stays empty there.

    Returns
    -------
    SegmentResults
        With a segment for each result, in the order given.

    Examples
    --------
    >>> import pycare
    >>> swiss = pycare.datasets.load_swiss()
    >>> def shares(formula):
    ...     return pycare.RelativeImportance.from_formula(formula, swiss).fit()
    >>> models = {"one": "Fertility ~ Education", "two": "Fertility ~ Education + Catholic"}
    >>> pycare.side_by_side({name: shares(f) for name, f in models.items()}).estimates.round(2)
    segment     one   two
    term
    Education  0.44  0.40
    Catholic    NaN  0.17

    References
    ----------
    Grömping, U. (2006). Relative importance for linear regression in R: the package relaimpo.
    Journal of Statistical Software 17(1).
    """
    if not isinstance(results, Mapping) or not results:
        raise InputError("side_by_side takes a dict from each heading to a result")
    for name, each in results.items():
        if not isinstance(each, Results) or isinstance(each, SegmentResults):
            raise InputError(
                f"{listing([name])} must be one fit's result, not {type(each).__name__}"
            )
    estimate = SegmentsEstimate({name: Segment(each.nobs, each) for name, each in results.items()})
    Grid.of(estimate, method="t")  # refuses results of different kinds
    return SegmentResults(estimate)


def segments_summary(grid: Grid, top: int | None) -> Summary:
    estimate, first = grid.estimate, grid.first
    facts = {
        "Segments": len(estimate.segments),
        "Divided by": None if estimate.name is None else Name(estimate.name),
        "No. observations": estimate.nobs,
        "Shares of": first.whole,
        "Intervals": grid.intervals,
    }
    shown, cut = leading_rows(grid.terms.to_frame(), top, "terms")
    spec = ".1%" if first.normalized else ".4f"
    tables = [_table(grid, metric, len(shown), spec) for metric in grid.metrics]
    if any(grid.negative_signs(len(shown)).flat):
        cut.append('"negative" marks a term whose coefficient in that full model is negative.')
    known = {label: value for label, value in facts.items() if value is not None}
    return Summary("Side by Side", known, tables, [*cut, *_notes(grid)])


def _table(grid: Grid, metric: str, n_terms: int, spec: str) -> Table:
    segments = grid.estimate.segments
    rows: list[list[Cell]] = [[metric, *map(str, segments)]]
    values, lower, upper = (
        grid.wide(metric, part).to_numpy() for part in ("estimate", "lower", "upper")
    )
    signs = grid.negative_signs(n_terms)
    for j, term in enumerate(grid.terms[:n_terms]):
        rows.append([Name(term), *(cell_of(value, spec) for value in values[j])])
        if grid.intervals:
            limits = zip(lower[j], upper[j], strict=True)
            rows.append(["", *(_interval(pair, spec) for pair in limits)])
        if any(signs[j]):
            rows.append(["", *signs[j].tolist()])
    fits = pd.DataFrame([grid.figures[k].fit if k in grid.figures else {} for k in segments])
    for symbol, column in fits.items():
        rows.append([str(symbol), *(cell_of(value, spec) for value in column)])
    rows.append(["No. observations", *(cell_of(each.nobs, "d") for each in segments.values())])
    if any(each.problem for each in segments.values()):
        rows.append(["", *((each.problem or "").partition(":")[0] for each in segments.values())])
    return Table(rows, "l" + "r" * len(segments), header=True)


def _interval(limits: tuple[float, float], spec: str) -> Cell:
    return "" if np.isnan(limits).any() else Limits(*(Number(x, spec) for x in limits))


def _notes(grid: Grid) -> list[str]:
    """The problems, then each of the results' notes once, with the segments that it concerns."""
    segments = grid.estimate.segments
    problems = [problem_of(k, each) for k, each in segments.items() if each.problem]
    notes = [f"{capitalised(problem)}." for problem in problems]
    concerned: dict[str, list[Hashable]] = {}
    for label, figures in grid.figures.items():
        for note in figures.notes:
            concerned.setdefault(note, []).append(label)
    for note, labels in concerned.items():
        notes.append(note if len(labels) == len(grid.figures) else f"{listing(labels)}: {note}")
    return list(dict.fromkeys([*notes, *grid.estimate.notes]))


def plot_segments(grid: Grid, ax: "Axes | None", top: int | None, label: Labeller) -> "Axes":
    metric, segments = grid.metrics[0], grid.estimate.segments
    shown = slice(None if top is None else check_count("top", top))
    label = label.without_stem(grid.terms[shown])
    names = [label(term) for term in grid.terms[shown]]
    signs = grid.negative_signs(len(names))
    values, lower, upper = (
        grid.wide(metric, part).to_numpy()[shown] for part in ("estimate", "lower", "upper")
    )
    n = len(grid.figures)
    ax = axes_or_new(ax, height=height_of_rows(round(len(names) * (0.6 + 0.5 * n)), names))
    from matplotlib.patches import Patch

    rows, thickness, colours = label_rows(ax, names), 0.8 / n, _colours(n)
    slots, keys = {name: slot for slot, name in enumerate(grid.figures)}, []
    for k, name in enumerate(segments):
        if name not in slots:
            keys.append(Patch(facecolor="none"))
            continue
        y, colour = rows + (slots[name] - (n - 1) / 2) * thickness, colours[slots[name]]
        hatch_negative(ax.barh(y, values[:, k], thickness, color=colour), signs[:, k])
        keys.append(Patch(facecolor=colour))
        if not np.isnan(lower[:, k]).all():
            ax.hlines(y, lower[:, k], upper[:, k], color="0.15", linewidth=1)
    ax.axvline(0, color="0.15", linewidth=0.8)
    title = None if grid.estimate.name is None else plain(label(grid.estimate.name))
    entries = [_entry(name, segment) for name, segment in segments.items()]
    for key in key_to_hatching(zip(np.repeat(names, len(segments)), signs.flat, strict=True)):
        keys, entries = [*keys, key], [*entries, str(key.get_label())]
    ax.legend(keys, entries, title=title, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    _label_axes(ax, grid, len(names), label)
    return ax


def _colours(n: int) -> list[Any]:
    from matplotlib import colormaps

    light = [colour for colour in COLOURS if colour != "#000000"]  # on which an interval shows
    return light if n <= len(light) else list(colormaps["turbo"](np.linspace(0.1, 0.9, n)))


def _entry(name: object, segment: Segment) -> str:
    remarks = [] if segment.nobs is None else [f"n = {segment.nobs:,}"]
    remarks += [segment.problem.partition(":")[0]] if segment.problem else []
    return plain(f"{name} ({', '.join(remarks)})" if remarks else name)


def _label_axes(ax: "Axes", grid: Grid, shown: int, label: Labeller) -> None:
    from matplotlib.ticker import PercentFormatter

    metric, first = grid.metrics[0], grid.first
    ax.set_xlabel(f"Share of {first.whole} ({metric})" if first.whole else plain(metric))
    if first.fractions:
        ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))
    titles = [f"Top {shown} of {len(grid.terms):,} terms"] if shown < len(grid.terms) else []
    titles += [f"Intervals: {grid.intervals}"] if grid.intervals else []
    set_title(ax, titles, label)
