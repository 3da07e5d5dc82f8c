"""Several results of one kind, in one table and one plot."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pycare.core.errors import InputError, listing
from pycare.core.options import check_count
from pycare.core.types import Data
from pycare.report.labels import GivenLabels, Names
from pycare.report.results import Results, names_of
from pycare.report.summary import MOST_DIGITS, Summary
from pycare.resampling.intervals import IntervalMethod
from pycare.resampling.streams import Rng, as_stream
from pycare.segments.estimate import Segment, SegmentsEstimate, problem_of, resample_segments
from pycare.segments.grid import Grid
from pycare.segments.plots import plot_segments
from pycare.segments.summary import segments_summary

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
        grid = Grid.of(self._estimate)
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
        """Resample each segment's shares on its own rows.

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

        return SegmentResults(resample_segments(self._estimate, resample))

    def to_frame(
        self,
        *,
        metric: str | None = None,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
    ) -> pd.DataFrame:
        """A row for each metric, segment and term; `estimates` has a column for each segment.

        Parameters
        ----------
        metric
            One metric of the shares, by default all. For other results it is a column of their
            frame, such as ``"score"``; by default the importance, or else the first real number.
        alpha, method
            For intervals, as in `BootstrapResults.conf_int`, and with the same default method.

        Returns
        -------
        DataFrame
            The columns segment, nobs, metric, term, estimate, lower and upper if there are
            intervals, and problem, which says why a segment lacks figures.
        """
        return Grid.of(self._estimate, metric, alpha, method).tidy()

    def summary(
        self,
        *,
        metric: str | None = None,
        alpha: float = 0.05,
        method: IntervalMethod | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
        digits: int | None = None,
    ) -> Summary:
        """A row for each term and a column for each segment, with any intervals beneath.

        Parameters
        ----------
        metric, alpha, method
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
        grid = Grid.of(self._estimate, metric, alpha, method)
        digits = None if digits is None else check_count("digits", digits, most=MOST_DIGITS)
        return self._presented(segments_summary(grid, top, digits), labels, digits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        metric: str | None = None,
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
        alpha, method, top, labels
            As for `summary`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.
        """
        grid = Grid.of(self._estimate, metric, alpha, method)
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
    Grid.of(estimate)  # refuses results of different kinds
    return SegmentResults(estimate)
