"""The manual's section "From R", run as it stands."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pycare import CAR, InputError, RelativeImportance, calc_relimp
from pycare.rbridge.session import evaluate

PAGE = Path(__file__).parents[2] / "vignettes/porting-from-r.ipynb"
SECTION = "".join(json.loads(PAGE.read_text("utf-8"))["cells"][-1]["source"])
THROUGH_RETICULATE, THROUGH_A_FILE = re.findall(r"```r\n(.*?)```", SECTION, re.DOTALL)

# With two terms, lmg is the mean of what a term adds first and what it adds last.
LMG_OF_WIND = """rows <- na.omit(airquality[c("Ozone", "Wind", "Temp")])
r2 <- function(formula) summary(lm(formula, rows))$r.squared
wind <- (r2(Ozone ~ Wind) + r2(Ozone ~ Wind + Temp) - r2(Ozone ~ Temp)) / 2
"""


def run(rscript, code, folder):
    (folder / "example.R").write_text(code)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # rpy2 leaves the settings of its own R in the environment.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("R_")}
    environment |= {"RETICULATE_PYTHON": sys.executable, "PATH": path}
    command = [rscript, "example.R"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_through_reticulate(tmp_path):
    rscript = shutil.which(os.environ.get("RETICULATE_RSCRIPT", "Rscript"))
    is_present = 'stopifnot(packageVersion("reticulate") >= "1.46")'
    if rscript is None or run(rscript, is_present, tmp_path).returncode:
        pytest.skip("R lacks reticulate 1.46")
    checks = """refusal <- function(call) tryCatch(call, error = conditionMessage)
    fit <- lm(Ozone ~ Wind, airquality)
    flagged <- transform(airquality, high = Ozone > 30)
    stopifnot(
      pycare$calc_relimp("Temp ~ Wind + high", flagged)$nobs == sum(!is.na(flagged$high)),
      identical(rownames(model$fit()$commonality()$to_frame()), c("Wind", "Temp", "Wind, Temp")),
      identical(intervals$term, c("Wind", "Temp")),
      identical(boot$to_frame()$term, c("Wind", "Temp")),
      identical(c(dominance$term, dominance$other, dominance$level), c("Wind", "Temp", "complete")),
      abs(boot$importance["Wind", "lmg"] - wind) < 1e-12,
      grepl("formula as text", c(
        refusal(pycare$RelativeImportance$from_results(fit)),
        refusal(pycare$calc_relimp(fit)),
        refusal(pycare$calc_relimp(Ozone ~ Wind, airquality)),
        refusal(pycare$CAR$from_formula(Ozone ~ Wind, airquality))
      ))
    )"""
    done = run(rscript, THROUGH_RETICULATE + LMG_OF_WIND + checks, tmp_path)
    assert done.returncode == 0, done.stderr


def test_through_a_file_and_the_command(needs_r, tmp_path):
    needs_r()
    check = 'stopifnot(isTRUE(all.equal(shares$lmg[shares$term == "Wind"], wind)))'
    done = run("Rscript", THROUGH_A_FILE + LMG_OF_WIND + check, tmp_path)
    assert done.returncode == 0, done.stderr


def test_a_model_or_formula_from_rpy2_gets_advice(needs_r, swiss):
    needs_r()
    fit, formula = evaluate("lm(Fertility ~ ., swiss)"), evaluate("Fertility ~ .")
    for call in (
        lambda: RelativeImportance.from_results(fit),
        lambda: calc_relimp(fit),
        lambda: CAR.from_formula(formula, swiss),
    ):
        with pytest.raises(InputError, match=r"from_r, or pass the formula as text"):
            call()
