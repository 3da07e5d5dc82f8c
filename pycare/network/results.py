"""A labelled network: its table of edges, its summary and its plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pycare.core.dependencies import import_extra
from pycare.core.errors import listing
from pycare.core.options import check_count, setting
from pycare.network.fit import EdgeRule, NetworkEstimate
from pycare.report.labels import GivenLabels, Labeller
from pycare.report.plots import COLOURS, axes_or_new, height_of_rows, label_rows
from pycare.report.results import Results
from pycare.report.summary import Summary, leading_rows
from pycare.report.tables import Name, Table
from pycare.selection.cutoffs import Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADINGS = {"pvalue": "p-value", "qvalue": "q-value", "lfdr": "local fdr"}


class NetworkResults(Results[NetworkEstimate]):
    """Tested partial correlations, from `PartialCorrelations.fit`."""

    @property
    def lambda_(self) -> float:
        """The shrinkage intensity, as given or estimated."""
        return self._estimate.lambda_

    def edges(
        self, rule: EdgeRule = "qvalue", *, alpha: float | None = None, k: int | None = None
    ) -> pd.DataFrame:
        """The pairs of columns that pass a cut-off, the most significant first.

        Parameters
        ----------
        rule
            ``"qvalue"`` keeps the edges with a q-value of at most `alpha`, ``"lfdr"`` those with a
            local fdr below it, and ``"top"`` the `k` strongest.
        alpha
            By default 0.05 for ``"qvalue"``, and 0.2 for ``"lfdr"``.
        k
            How many edges ``"top"`` keeps.

        Returns
        -------
        DataFrame
            The columns source, target, pcor, pvalue, qvalue and lfdr. Edges have no direction:
            the source is the earlier of the two columns.
        """
        return self._estimate.edges(rule, alpha, k)

    to_frame = edges

    def to_networkx(
        self, rule: EdgeRule = "qvalue", *, alpha: float | None = None, k: int | None = None
    ) -> Any:
        """The edges as a graph, whose nodes are the columns that have any.

        Parameters
        ----------
        rule, alpha, k
            As for `edges`.

        Returns
        -------
        networkx.Graph
            Each edge has the figures of its row, and the size of its pcor as its weight.
        """
        networkx, edges = import_extra("networkx", "networkx"), self.edges(rule, alpha=alpha, k=k)
        return networkx.from_pandas_edgelist(
            edges.assign(weight=edges["pcor"].abs()), edge_attr=True
        )

    def summary(
        self,
        rule: EdgeRule = "qvalue",
        *,
        alpha: float | None = None,
        k: int | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
        digits: int | None = None,
    ) -> Summary:
        """The fit, its strongest edges, and what their rates promise.

        Parameters
        ----------
        rule, alpha, k
            As for `edges`.
        top
            How many edges to list; None for all.
        labels
            The text to show for a column, by its name.
        digits
            The decimals to show, or the significant digits where sizes vary widely.

        Returns
        -------
        Summary
        """
        network, edges = self._estimate, self.edges(rule, alpha=alpha, k=k)
        source = "estimated" if network.given_lambda is None else "given"
        facts = network.schema.facts() | {
            "No. columns": len(network.columns),
            "No. pairs": f"{network.n_pairs:,}",
            "Lambda": f"{self.lambda_:.4g} ({source})",
            "Rule": str(Rule.of(rule, alpha, k)),
            "No. edges": f"{len(edges):,}",
        }
        shown, notes = leading_rows(edges.set_index("source"), top, "edges", "edges()")
        shown = shown.assign(target=shown["target"].astype(object).map(Name))
        table = Table.of_frame(
            shown.rename(columns=_HEADINGS), dict.fromkeys(_HEADINGS.values(), ".3g")
        )
        summary = Summary("Partial Correlations", facts, [table], notes + _notes(network))
        return self._presented(summary, labels, digits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        rule: EdgeRule = "qvalue",
        alpha: float | None = None,
        k: int | None = None,
        top: int | None = 25,
        labels: GivenLabels = None,
    ) -> "Axes":
        """A row for each column that the strongest edges join, and an arc for each edge.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.
        rule, alpha, k
            As for `edges`.
        top
            How many edges to draw; None for all.
        labels
            The text to show for a column, by its name.

        Returns
        -------
        matplotlib.axes.Axes
        """
        edges = self.edges(rule, alpha=alpha, k=k)
        shown = edges if top is None else edges.head(check_count("top", top))
        ax = _plot_arcs(shown, ax, self._labeller(labels))
        title = f"{len(shown):,} of {len(edges):,} edges ({Rule.of(rule, alpha, k)})"
        ax.set_title(title, loc="left", fontsize="medium")
        return ax

    def _headline(self) -> str:
        return f"{len(self._estimate.columns)} columns, lambda = {self.lambda_:.4g}"


def _notes(network: NetworkEstimate) -> list[str]:
    schema, notes = network.schema, [f"Warning: {warning}." for warning in network.warnings]
    notes += schema.notes_on_covariates
    if len(network.columns) < len(schema.names):
        notes.append(f"Constant, and so left out: {listing(schema.names.delete(network.columns))}.")
    if network.null is None:
        return notes
    if network.lambda_ == 0 and network.standardize:
        return [
            *notes,
            "Each p-value is that of least squares, for one column's slope on the other given all "
            "the rest. It is exact for normal data. The q-values are Benjamini-Hochberg's.",
        ]
    promise = "The rates count edges between unrelated columns. An edge may be indirect."
    if network.lambda_ > 0 and len(network.columns) <= network.dof:
        promise += (
            f" There are rows enough for {setting('lambda_', 0)}, which tests for direct ones."
        )
    if network.standardize:
        notes.append(
            "Edges are in the order of their statistic, which puts all pairs on one scale, and "
            "its null is fitted to all pairs. Shrinkage makes the partial correlations small."
        )
    return [*notes, promise]


def _plot_arcs(edges: pd.DataFrame, ax: "Axes | None", label: Labeller) -> "Axes":
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    codes, names = pd.factorize(edges[["source", "target"]].to_numpy().ravel())
    ends, n = codes.reshape(-1, 2), len(names)
    # This order keeps connected columns together, and so the arcs short.
    links = csr_array((np.ones(len(ends)), ends.T.astype(np.int32)), shape=(n, n))
    order = reverse_cuthill_mckee(links)[::-1] if n else codes
    shown = [label(name) for name in names[order]]
    ax = axes_or_new(ax, height=height_of_rows(round(0.7 * n), shown[::2]))
    rows = label_rows(ax, shown)[np.argsort(order)]

    angles, largest, keys = np.linspace(0, np.pi, 60), edges["pcor"].abs().max(), {}
    for (first, second), pcor in zip(rows[ends], edges["pcor"], strict=True):
        radius, sign = abs(second - first) / 2, "positive" if pcor > 0 else "negative"
        x, y = np.sqrt(radius) * np.sin(angles), (first + second) / 2 + radius * np.cos(angles)
        colour, dashes = (COLOURS[0], "-") if pcor > 0 else (COLOURS[1], "--")
        width = 0.5 + 2.5 * abs(pcor) / largest
        (keys[sign],) = ax.plot(x, y, color=colour, linestyle=dashes, linewidth=width)
    ax.plot(np.zeros(n), rows, "o", color="0.2", markersize=4, clip_on=False)
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.set(xticks=[], xlim=(-0.02, max(1.5 * ax.get_xlim()[1], 2)))
    if keys:
        title = f"Partial correlation\n(widest: {largest:.2g})"
        ax.legend(keys.values(), keys, title=title, frameon=False, loc="upper right")
    return ax
