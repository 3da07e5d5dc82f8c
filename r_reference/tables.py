"""Writes the manual's parity and differences tables, between their markers."""

import pandas as pd

from r_reference.cases import CASES, DIFFERENCES
from r_reference.harness import HERE, Case, Difference

PAGE = HERE.parent / "vignettes" / "differences.md"
_SUBJECTS = {
    "boot": "boot_relimp, booteval_relimp",
    "car": "CAR(weights=)",
    "cor0": "dcor0, pcor0, qcor0",
    "covariates": "CAR(covariates=)",
    "many": "MultiCAR",
    "crossval": "cross_validate",
    "formula": "from_formula",
    "higher": "hc_score, hc_thresh",
    "measure": "from_results, measure=, several responses",
    "nakagawa": "family=, random intercepts",
    "imputations": "mianalyze_relimp",
    "survey": "boot_relimp(clusters=, strata=)",
    "survival": "Surv",
    "random": "RSeed",
    "rc": "RC, causal_criterion",
    "normal": "normal_scores",
    "relimp": "calc_relimp",
}


def markdown(rows: list[dict[str, object]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def with_table(text: str, name: str, table: str) -> str:
    start, end = f"<!-- {name}: generated -->", f"<!-- {name}: end -->"
    before, rest = text.split(start)
    return f"{before}{start}\n{table}\n{end}{rest.split(end)[1]}"


def _subject(case: Case) -> str:
    head = case.name.split("-")[0]
    return _SUBJECTS.get(head, head)


def parity_table() -> str:
    rows = [
        {
            "subject": _subject(case),
            "case": case.name,
            "against": ", ".join(f"{k} {v}" for k, v in record["versions"].items() if k != "R"),
            "output": output.name,
            "numbers": len(record[f"answer {output.name}"]),
            "tolerance": output.tolerance,
        }
        for case, record in zip(CASES, map(Case.read_record, CASES), strict=True)
        for output in case.outputs
    ]
    return markdown(
        [
            {
                "cases of": f"`{subject}`",
                "against": group["against"].iloc[0] or "base R",
                "cases": group["case"].nunique(),
                "numbers": f"{group['numbers'].sum():,}",
                "tolerances": ", ".join(f"{t:.0e}" for t in sorted(set(group["tolerance"]))),
            }
            for subject, group in pd.DataFrame(rows).groupby("subject", sort=False)
        ]
    )


def _difference_row(case: Difference) -> dict[str, object]:
    answers, refused = case.recorded(), case.check is None
    return {
        "input and output": case.what,
        "R": "an error"
        if isinstance(answers, str)
        else f"{answers['value'][0]:.6g}".replace("nan", "NA"),
        "pycare": "an error" if refused else f"{case.result:.6g}",
        "independent check": "invalid input"
        if refused
        else f"{case.check(case.inputs()):.6g} ({case.how})",
    }


def generated_page() -> str:
    text = with_table(PAGE.read_text("utf-8"), "parity", parity_table())
    return with_table(text, "differences", markdown(list(map(_difference_row, DIFFERENCES))))


if __name__ == "__main__":
    PAGE.write_text(generated_page(), "utf-8")
