"""Writes the tables of error-rates.md from the experiments' CSV files.

python -m vignettes.experiments.error_tables
"""

from pathlib import Path

import pandas as pd

from r_reference.tables import markdown, with_table

HERE = Path(__file__).parent
PAGE = HERE.parent / "error-rates.md"
TOO_OFTEN = 0.1


def _false_alarms(row: pd.Series) -> str:
    rate = f"{row['false_alarms']:.1%}".replace(".0%", "%")
    return f"**{rate}**" if row["false_alarms"] > TOO_OFTEN else rate


def _signal(row: pd.Series) -> str:
    return f"{row['fdr']:.0%} / {row['power']:.0%}"


def _table(rates: pd.DataFrame, cells: pd.Series) -> str:
    rows = []
    for (predictors, response), group in rates.groupby(["predictors", "response"], sort=False):
        by_rule = dict(zip(group["rule"], cells[group.index], strict=True))
        rows.append({"predictors": predictors, "response": response} | by_rule)
    return markdown(rows)


def _rules_table() -> str:
    rates = pd.read_csv(HERE / "cutoff_rules.csv")
    under_noise = rates["fdr"].map("{:.0%}".format)
    rates["cell"] = rates.apply(_signal, axis=1).where(rates["power"].notna(), under_noise)
    table = rates.pivot(index="rule", columns="setting", values="cell").fillna("")
    order = rates.loc[rates["setting"] == "n > p", "rule"]
    return markdown(table.loc[order].reset_index().to_dict("records"))


def generated_page() -> str:
    text = PAGE.read_text("utf-8")
    rates = pd.concat(map(pd.read_csv, sorted(HERE.glob("*error_rates.csv"))), ignore_index=True)
    for method, own in rates.groupby("method"):
        text = with_table(text, f"{method} noise", _table(own, own.apply(_false_alarms, axis=1)))
        text = with_table(text, f"{method} signal", _table(own, own.apply(_signal, axis=1)))
    return with_table(text, "rules", _rules_table())


if __name__ == "__main__":
    PAGE.write_text(generated_page(), "utf-8")
