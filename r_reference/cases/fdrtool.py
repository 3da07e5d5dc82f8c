"""fdrtool's estimator, its null of a correlation, and higher criticism."""

from itertools import product

import numpy as np

from pycare import dcor0, fdrtool, hc_score, hc_thresh, pcor0, qcor0
from r_reference.harness import Case

_COLUMNS = {"normal": "z", "correlation": "r", "pvalue": "p"}
_GRID = np.array([-0.9, -0.2, 0, 0.35, 0.99])


def _case(name: str, data: str, column: str, statistic: str, method: str = "fndr") -> Case:
    return Case(
        f"fdrtool-{name}",
        data,
        f'fdrtool::fdrtool(c(na.omit(d${column})), "{statistic}", cutoff.method = "{method}", plot = FALSE)',
        lambda i: fdrtool(i.d[column], statistic=statistic, cutoff_method=method, missing="drop"),
    )


CASES = [
    *(
        _case(f"{statistic}-{method}", "statistics", _COLUMNS[statistic], statistic, method)
        for statistic, method in product(_COLUMNS, ["fndr", "pct0", "locfdr"])
        if (statistic, method) != ("pvalue", "locfdr")
    ),
    _case("missing-pvalues", "missing-pvalues", "p", "pvalue"),
    _case("few-pvalues", "few-pvalues", "p", "pvalue"),
    _case("narrow-null", "narrow-null", "z", "normal"),
    _case("qvalues-collapse", "qvalues-collapse", "t_19", "normal"),
    Case(
        "fdrtool-rounded-pvalues",
        "statistics",
        'fdrtool::fdrtool(floor(d$p * 100) / 100, "pvalue", plot = FALSE)',
        lambda i: fdrtool(np.floor(i.d["p"] * 100) / 100, statistic="pvalue"),
    ),
    Case(
        "cor0",
        "statistics",
        """r <- c(-0.9, -0.2, 0, 0.35, 0.99); p <- (r + 1) / 2
list(density = fdrtool::dcor0(r, 7), log_density = fdrtool::dcor0(r, 40.5, log = TRUE),
     cdf = fdrtool::pcor0(r, 7), log_tail = fdrtool::pcor0(r, 20, lower.tail = FALSE, log.p = TRUE),
     quantile = fdrtool::qcor0(p, 7), upper = fdrtool::qcor0(log(p), 12, FALSE, TRUE))""",
        lambda _: {
            "density": dcor0(_GRID, 7),
            "log_density": dcor0(_GRID, 40.5, log=True),
            "cdf": pcor0(_GRID, 7),
            "log_tail": pcor0(_GRID, 20, lower_tail=False, log_p=True),
            "quantile": qcor0((_GRID + 1) / 2, 7),
            "upper": qcor0(np.log((_GRID + 1) / 2), 12, lower_tail=False, log_p=True),
        },
    ),
    Case(
        "higher-criticism",
        "statistics",
        "list(score = fdrtool::hc.score(d$p), whole = fdrtool::hc.thresh(d$p, plot = FALSE),\n"
        "tenth = fdrtool::hc.thresh(d$p, 0.05, plot = FALSE))",
        lambda i: {
            "score": hc_score(i.d["p"]),
            "whole": hc_thresh(i.d["p"]),
            "tenth": hc_thresh(i.d["p"], alpha0=0.05),
        },
    ),
]
