"""R code that builds a model's y, X and weights from what the user gave, and not from ours.

Otherwise an input that we have misread would agree with itself.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import gap_code
from pycare.core.errors import InputError
from pycare.design.design import Design
from pycare.design.frames import with_columns, without_gap_codes
from pycare.design.observations import Observations
from pycare.design.source import Source
from pycare.formula.functions import FUNCTIONS
from pycare.formula.terms import Formula
from pycare.rbridge.session import as_r, as_r_frame
from pycare.rbridge.twins import Output, Rerun

# R's table of terms by variables takes the square of this in memory, and more in time.
_MAX_R_VARIABLES = 10_000
_OPERATORS = "~ ( + - * / ^ %% %/% %in% : < <= > >= == != & | ! list T F pi"
_COMPLETE_ROWS = """kept <- complete.cases(y, {needed}, w, Z)
y <- drop(as.matrix(y)[kept, ])
X <- X[kept, , drop = FALSE]
w <- w[kept]
Z <- Z[kept, , drop = FALSE]"""
_CODING = """dummies <- function(x) contr.treatment(nlevels(factor(x)))[factor(x), ]
coded <- function(x) if (is.factor(x) || is.character(x)) dummies(x) else as.numeric(x)
columns <- function(frame) unname(do.call(cbind, lapply(unname(frame), coded)))"""
_COVARIATES = """Z <- columns(Z)
Z <- Z[, colSums(Z != 1) > 0, drop = FALSE]"""
_NO_INTERCEPT = "X <- X[, colSums(is.na(X) | X != 1) > 0, drop = FALSE]"
_FILL = """column.mean <- function(x) if (is.null(w)) mean(x, na.rm = TRUE) else
  weighted.mean(x, w, na.rm = TRUE)
X[] <- apply(X, 2, function(x) replace(x, is.na(x), column.mean(x)))"""
_COX = """tight <- survival::coxph.control(1e-14, 1e-15, iter.max = 100, timefix = FALSE)
outcome <- survival::Surv(y[, 1], y[, 2])
cox <- if (is.null(Z)) outcome ~ 1 else outcome ~ Z
y <- unname(resid(survival::coxph(cox, ties = "breslow", control = tight)))"""

# The formula sees its data, and of R only the functions that a formula may use.
_FROM_FORMULA = """Surv <- function(...) survival::Surv(...)
normal_scores <- function(y) {
  if (is.matrix(y)) return(apply(y, 2, normal_scores))
  ranks <- rank(y, na.last = "keep", ties.method = "first")
  ave(qnorm((ranks - 3 / 8) / (sum(!is.na(y)) + 1 / 4)), match(y, y))
}
functions <- mget(allowed, environment(), inherits = TRUE)
words <- list2env(functions, parent = emptyenv())
words$bs <- splines::bs
words$ns <- splines::ns
words$`::` <- function(package, name) words[[as.character(substitute(name))]]
formula <- eval(str2lang(paste0("(", text, ")")), words)
model <- terms(formula, data = data[setdiff(names(data), not.in.dot)])
attr(model, "intercept") <- 1L
row <- ifelse(complete.cases(seq_len(nrow(data)), Z), seq_len(nrow(data)), NA)
omit.unfillable <- function(frame) {
  uses <- attr(model, "factors") > 0
  bare <- vapply(as.list(attr(model, "variables"))[-1], is.name, NA)
  levelled <- vapply(frame[seq_along(bare)], function(x) is.factor(x) || is.character(x), NA)
  in.interaction <- rowSums(uses[, attr(model, "order") > 1, drop = FALSE]) > 0
  spared <- which(rowSums(uses) == 0 | (bare & !levelled & !in.interaction))
  spared <- setdiff(spared, c(attr(model, "response"), attr(model, "offset")))
  frame[complete.cases(frame[setdiff(seq_along(frame), spared)]), , drop = FALSE]
}
action <- switch(missing, raise = na.pass, drop = na.omit, mean = omit.unfillable)
gaps <- list(na.action = action, drop.unused.levels = TRUE)
frame <- do.call(model.frame, c(list(model, data, weights = w, row = row), gaps))
Z <- Z[frame$`(row)`, , drop = FALSE]
offset <- if (is.null(model.offset(frame))) 0 else as.numeric(model.offset(frame))
y <- model.response(frame)
if (classes) y <- as.integer(factor(y)) - 1
y <- drop(matrix(as.numeric(y), nrow(frame))) - offset
w <- model.weights(frame)
X <- model.matrix(model, frame)
term <- attr(X, "assign")
bare <- c(TRUE, vapply(labels(model), function(label) is.name(str2lang(label)), NA))
intercept <- bare[term + 1] & colSums(is.na(X) | X != 1) == 0
X <- unname(X[, !intercept, drop = FALSE])
term <- term[!intercept]
built <- list(y = y, X = X)"""


def for_each_set(models: list[Rerun], result: str) -> Rerun:
    """Code that runs the same model on each imputed data set, and lists `result` as `sets`."""
    code = f"sets <- lapply(sets, function(set) with(set, {{\n{models[0].code}\n{result}\n}}))"
    inputs = {"sets": tuple(model.inputs for model in models)}
    return Rerun(code, inputs, models[0].packages, caveat=models[0].caveat)


def model_in_r(design: Design) -> Rerun:
    """Code that leaves `y`, `X`, `offset`, and `w` and `Z`, which may be NULL."""
    source, formula = design.source, design.source.formula
    if formula is None and (source.x is None or source.is_segment):
        return _from_our_columns(design.data)  # as a fitted model's own are what the user gave
    if formula is None:
        model = _from_columns(source, len(design.names))
    elif source.is_segment:
        return _arithmetic_only(design, "the formula is that of all segments")
    elif design.schema.endog_kind == "one" and source.y is not None:
        return _arithmetic_only(design, "the formula is that of several responses")
    elif not formula.is_r:
        return _arithmetic_only(design, "R cannot read this Python-style formula")
    elif len(formula.variables) > _MAX_R_VARIABLES:
        return _arithmetic_only(design, "the formula has too many variables for R's model.frame")
    else:
        model = Rerun(_FROM_FORMULA, _formula_inputs(source, formula), (), _model_outputs(design))
        model = model.then("", {"classes": design.schema.endog_kind == "classes"})
    if source.missing == "mean":
        model = model.then(_FILL if formula is None else f"{_FILL}\nbuilt$X <- X", {})
    if design.covariates is not None:
        model = model.then(f"{_CODING}\n{_COVARIATES}", {})
    if source.outcomes is not None:
        model = model.then(_COX if formula is None else f"{_COX}\nbuilt$y <- y", {}, "survival")
    if source.kept_columns is None:
        return model
    code = "X <- X[, estimable, drop = FALSE]"
    if formula is not None:
        code += "\nterm <- term[estimable]\nbuilt$X <- X"
    return model.then(code, {"estimable": source.kept_columns + 1})


def _formula_inputs(source: Source, formula: Formula) -> dict[str, Any]:
    return {
        "allowed": [*_OPERATORS.split(), *sorted(set(FUNCTIONS) - {"bs", "ns"})],
        "text": formula.text,
        "data": _frame(source.frame, formula.text),
        "not.in.dot": formula.not_in_dot or None,
        "missing": source.missing,
        **_extras(source),
    }


def _model_outputs(design: Design) -> tuple[Output, ...]:
    widths = [len(term.columns) for term in design.schema.terms]
    return (
        Output("response", design.data.y, "built$y", has_units=True),
        Output("columns", design.data.x.to_numpy(), "built$X", has_units=True),
        Output("terms", np.repeat(np.arange(len(widths)) + 1, widths), "match(term, unique(term))"),
    )


def _frame(table: Any, formula: str) -> Any:
    """All columns that the text could mean, judged without parsing it."""
    columns = {}
    for name in table:
        if "." in formula or "\\" in formula or name in formula:
            with suppress(InputError):  # if the formula needs such a column, R will say so
                columns[name] = as_r(without_gap_codes(table[name]).reset_index(drop=True))
    return as_r_frame(columns, len(table))


def _from_columns(source: Source, n_columns: int) -> Rerun:
    table: Any = source.x
    is_frame = isinstance(table, pd.DataFrame)
    unfillable = "Filter(is.factor, X)" if is_frame else "NULL"
    needed = "X" if source.missing == "drop" else unfillable
    steps = [] if source.missing == "raise" else [_COMPLETE_ROWS.format(needed=needed)]
    if is_frame:
        steps += [_CODING, "X <- columns(X)"]
    if source.drops_intercept and (is_frame or table.shape[1] > n_columns):
        steps.append(_NO_INTERCEPT)
    x = table.read() if isinstance(table, Matrix) else _with_gaps(table)
    y = source.y if source.outcomes is None else source.outcomes
    return Rerun("\n".join(steps), {"y": y, "X": x, "offset": 0, **_extras(source)})


def _with_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """R has no int8, and so cannot tell its code for a gap."""
    coded = [name for name, dtype in frame.dtypes.items() if gap_code(dtype)]
    columns = {name: without_gap_codes(frame[name]) for name in coded}
    return with_columns(frame, columns).reset_index(drop=True)


def _extras(source: Source) -> dict[str, Any]:
    z = source.covariates
    return {"w": source.weights, "Z": None if z is None else _with_gaps(z)}


def _from_our_columns(data: Observations) -> Rerun:
    columns = {"y": data.y, "X": data.x.to_numpy(), "w": data.weights, "Z": data.covariates}
    return Rerun("", columns | {"offset": 0 if data.offset is None else data.offset})


def _arithmetic_only(design: Design, reason: str) -> Rerun:
    unchecked = tuple(Output(name, None, None) for name in ("response", "columns", "terms"))
    caveat = f"Only the arithmetic was checked: {reason}, so R was given pycare's own columns."
    return _from_our_columns(design.data)._replace(outputs=unchecked, caveat=caveat)
