"""Writes the tables and the figure of error-rates.md from the experiments' CSV files.

python -m vignettes.experiments.error_tables
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from pycare.report.plots import COLOURS
from r_reference.tables import markdown, with_table

HERE = Path(__file__).parent
PAGE = HERE.parent / "error-rates.md"
TOO_OFTEN = 0.08
PREDICTORS = ["leukaemia", "bladder", "single cells", "rare genotypes"]
RESPONSES = ["normal", "heavy tails", "skewed", "normal scores", "10% cases", "survival"]
ADJUSTED = [
    f"{kind}, covariates"
    for kind in ("skewed", "10% cases", "survival", "unequal spreads", "unequal prevalence")
]


def _rates(name: str) -> pd.DataFrame:
    return pd.read_csv(
        HERE / f"{name}.csv", index_col=["predictors", "response", "rule"]
    ).sort_index()


def _false_alarms(rate: float) -> str:
    return f"**{rate:.1%}**" if rate > TOO_OFTEN else f"{rate:.1%}"


def _table(
    rates: pd.DataFrame, responses: list[str], predictors: list[str], cell: Callable[..., str]
) -> str:
    """`cell` takes the rates of one setting, indexed by rule."""
    rows = [{name: cell(rates.loc[name, kind]) for name in predictors} for kind in responses]
    return markdown([{"response": kind} | row for kind, row in zip(responses, rows, strict=True)])


def _level(setting: pd.DataFrame) -> str:
    alarms = setting["false_alarms"]
    return f"{_false_alarms(alarms['default'])} ({alarms['Beta null']:.0%})"


def _power(setting: pd.DataFrame) -> str:
    return "{default:.0%} ({permutations:.0%})".format(**setting["power"])


def _of_classes(setting: pd.DataFrame) -> str:
    return f"{_false_alarms(setting.loc['bh', 'false_alarms'])} / {setting.loc['bh', 'power']:.0%}"


def _neighbours_table() -> str:
    rows = [
        {
            "predictors": row.predictors,
            "true columns": row.true_columns,
            "discoveries in a run": f"{row.discoveries:.1f}",
            "of which neighbours": f"{(row.others - row.unrelated) / row.discoveries:.0%}",
            "of which unrelated": f"{row.unrelated / row.discoveries:.0%}",
        }
        for row in pd.read_csv(HERE / "neighbours.csv").itertuples()
    ]
    return markdown(rows)


def _rules_table() -> str:
    rates = pd.read_csv(HERE / "cutoff_rules.csv")
    power = rates["power"].map(" / {:.0%}".format).where(rates["power"].notna(), "")
    rates["cell"] = rates["fdr"].map("{:.0%}".format) + power
    table = rates.pivot(index="rule", columns="setting", values="cell").fillna("")
    order = rates.loc[rates["setting"] == "n > p", "rule"]
    return markdown(table.loc[order].reset_index().to_dict("records"))


def _networks_table() -> str:
    rates = pd.read_csv(HERE / "network_rates.csv")
    rates["cell"] = rates["fdr"].map("{:.0%} of ".format) + rates["edges"].map("{:,.0f}".format)
    table = rates.pivot(index="data", columns="recipe", values="cell").fillna("")
    table = table.loc[rates["data"].unique(), rates["recipe"].unique()]
    return markdown(table.reset_index().to_dict("records"))


def generated_page() -> str:
    car, cat = _rates("error_rates"), _rates("cat_error_rates")
    labels = ["2 equal classes", "10% cases", "3 equal classes", "4 unequal classes"]
    tables = {
        "level": _table(car, [*RESPONSES, *ADJUSTED, "normal, weights"], PREDICTORS, _level),
        "power": _table(car, RESPONSES, PREDICTORS, _power),
        "neighbours": _neighbours_table(),
        "rules": _rules_table(),
        "networks": _networks_table(),
        "classes": _table(cat, labels, [*PREDICTORS, "prostate", "one factor"], _of_classes),
    }
    text = PAGE.read_text("utf-8")
    for name, table in tables.items():
        text = with_table(text, name, table)
    return text


def draw_figure() -> None:
    from matplotlib import pyplot, ticker

    rates = _rates("error_rates")
    titles = {
        "false_alarms": "Pure noise:\nstudies that find anything",
        "fdr": "20 true columns:\nfalse discovery rate",
        "power": "20 true columns:\nshare that is found",
    }
    figure, axes = pyplot.subplots(1, 3, figsize=(8.5, 3.6), sharey=True, layout="constrained")
    rows = np.arange(len(RESPONSES))
    for ax, (measure, title) in zip(axes, titles.items(), strict=True):
        for rule, colour, shift in (
            ("default", COLOURS[0], -0.15),
            ("R's recipe", COLOURS[1], 0.15),
        ):
            for name, marker in zip(PREDICTORS, "osD^", strict=True):
                values = [rates.loc[(name, kind, rule), measure] for kind in RESPONSES]
                label = f"{'pycare' if rule == 'default' else rule}, {name}"
                ax.plot(values, rows + shift, marker, color=colour, alpha=0.75, ms=5, label=label)
        if measure != "power":
            ax.axvline(0.05, color="0.3", linewidth=0.8, linestyle="--", zorder=0)
        ax.hlines(rows[1:] - 0.5, -0.04, 1.04, color="0.9", zorder=0)
        ax.set(xlim=(-0.04, 1.04), ylim=(len(rows) - 0.5, -0.5), yticks=rows, yticklabels=RESPONSES)
        ax.set_title(title, fontsize="medium")
        ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    handles = np.reshape(axes[0].get_legend_handles_labels()[0], (2, -1)).T.ravel()
    figure.legend(
        handles=list(handles), loc="outside lower center", ncols=4, frameon=False, fontsize="small"
    )
    figure.savefig(PAGE.with_suffix(".png"), dpi=130)


if __name__ == "__main__":
    PAGE.write_text(generated_page(), "utf-8")
    draw_figure()
