"""The steps by which R builds a model from what the user gave, and not from our columns.

Otherwise an input that we have misread would agree with itself.
"""

from collections.abc import Container, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pycare.blocks.matrix import Matrix
from pycare.core.limits import check_memory
from pycare.core.types import IntArray
from pycare.design.coding import as_categories
from pycare.design.design import Design
from pycare.design.frames import as_numbers, is_factor, with_columns
from pycare.design.source import Source
from pycare.formula.grammar import tokenise
from pycare.formula.terms import Expression, Formula, columns_in
from pycare.formula.vectors import text_of
from pycare.rbridge import code
from pycare.rbridge.code import call, indented, literal, name, positions, string
from pycare.rbridge.twins import Output, Twin

# R's table of terms by variables takes the square of this in memory, and more in time.
_MAX_R_VARIABLES = 10_000


def model_in_r(design: Design, *, generalised: bool = False, **variables: Any) -> Twin:
    """Leaves `y` and `X`, and of `w`, `Z`, `offset` and `groupings` those that the model has.

    It also leaves these `variables`, each with a number or a label for every row of the design.
    A `generalised` model keeps its response as given, with the offset apart.
    """
    return _FrameForR(design, variables).matrices(generalised)


def lm_in_r(design: Design) -> Twin | None:
    """Leaves the user's formula fitted as `model`; None if lm alone would not give our columns."""
    return _FrameForR(design, {}).lm()


def for_each_set(twins: list[Twin], result: str) -> Twin:
    """The same steps on each imputed data set, which leave the list of `result` as `sets`."""
    first, sets = twins[0], [twin.data for twin in twins]
    label, stacked = _unused("imputation", first.data), pd.concat(sets, ignore_index=True)
    factors = first.data.select_dtypes("category")  # which may have other levels in another set
    data = with_columns(stacked, {column: _for_r(stacked[column]) for column in factors})
    data = with_columns(data, {label: np.repeat(np.arange(len(sets)) + 1.0, list(map(len, sets)))})
    loop = f"sets <- lapply(split(d[-ncol(d)], d${label}), function(d) {{"
    steps = (loop, indented(*first.steps, result), "})")
    return first._replace(data=data, steps=steps, model_outputs=())


def shrinkage_faults(design: Design) -> list[str]:
    """Where corpcor, and so care and sda, get a variance wrong."""
    schema, table = design.schema, design.data.x.to_numpy()
    names = schema.names
    if schema.endog_kind == "one":
        table, names = (
            np.column_stack([table, design.data.y]),
            pd.Index([*names, schema.endog_name]),
        )
    variances, constant = table.var(axis=0, ddof=1), np.ptp(table, axis=0) == 0
    tiny = ~constant & (variances < np.finfo(float).eps)
    faults = {
        "is constant, for which R gives NA": constant,
        "has a variance below 2.2e-16, which R takes for 0: rescale it": tiny,
        "has a mean so large beside its spread that R loses digits of its variance: centre it": (
            ~constant & (table.mean(axis=0) ** 2 > 1e5 * variances)
        ),
    }
    return [
        f"The column {string(names[found][0])} {fault}."
        for fault, found in faults.items()
        if found.any()
    ]


def _unused(wanted: Hashable, taken: Container[Hashable]) -> str:
    label = str(wanted)
    while label in taken:
        label += "_"
    return label


def _for_r(column: pd.Series, *, as_text: bool = False) -> pd.Series:
    """As floats, flags or a factor, whose levels are in our order whatever R's locale."""
    column = column.reset_index(drop=True)
    if not is_factor(column):
        numbers = pd.Series(as_numbers(column))
        return numbers.astype("boolean") if infer_dtype(column) == "boolean" else numbers
    if as_text and not isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype("string")
    factor = as_categories(column)
    return factor.cat.rename_categories(list(map(text_of, factor.cat.categories)))


def _as_in_frames(column: pd.Series) -> pd.Series:
    """Outside a formula, an ordered factor gets dummies like any other."""
    column = _for_r(column)
    return column.cat.as_unordered() if is_factor(column) else column


def _spread(values: Any, rows: IntArray | None, n: int) -> pd.Series:
    """The values in these of n rows, with gaps in the others."""
    column = pd.Series(values).reset_index(drop=True)
    return column if rows is None else column.set_axis(rows).reindex(range(n))


def _obstacle(design: Design) -> str | None:
    """Why R cannot start from the user's formula."""
    formula = design.source.formula
    if formula is None:
        return None
    if design.schema.endog_kind == "one" and design.source.y is not None:
        return "the formula is that of several responses"
    if design.source.segment is not None:
        return "it is a segment of a segment"
    if not formula.is_r:
        return "R cannot read this Python-style formula"
    is_long = len(formula.variables) > _MAX_R_VARIABLES
    return "the formula has too many variables for R's model.frame" if is_long else None


def _own_columns(design: Design) -> Design:
    """As if the user had passed the model's columns."""
    data, covariates = design.data, design.schema.covariates
    z = None if covariates is None else pd.DataFrame(data.covariates, columns=covariates.names)
    missing: Any = "mean" if design.source.missing == "mean" else "raise"
    x = replace(data.x, means=None)
    source = Source(len(data), x=x, y=data.y, weights=data.weights, covariates=z, missing=missing)
    if (outcomes := design.source.outcomes) is not None:
        used = design.source.used
        source = replace(source, outcomes=outcomes if used is None else outcomes[used])
    return replace(design, source=source)


def _predictors(design: Design) -> pd.DataFrame:
    """Of a model without a formula, in all the rows given, less any column of ones."""
    given, schema = design.source.x, design.schema
    if isinstance(given, Matrix):
        x = given.read()
        if x.shape[1] > len(schema.names):
            x = x[:, ~(np.isnan(x) | (x == 1)).all(axis=0)]
        return pd.DataFrame(x, columns=schema.names)
    assert given is not None
    return pd.DataFrame({each: _as_in_frames(given[each]) for each in _coded_terms(design)})


def _responses(design: Design) -> pd.DataFrame:
    schema, source, y = design.schema, design.source, design.data.y
    if source.outcomes is not None:
        return pd.DataFrame(source.outcomes, columns=["time", "status"])
    if schema.endog_kind == "classes":
        classes = pd.Categorical.from_codes(y.astype(np.intp), schema.classes)
        return _for_r(_spread(classes, source.used, source.n_given)).to_frame(schema.endog_name)
    return pd.DataFrame(source.y, columns=[schema.endog_name] if y.ndim == 1 else schema.classes)


def _coded_terms(design: Design) -> list[Hashable]:
    """The names of all terms, with those that a segment or an empty cell has cost."""
    assert design.schema.coding is not None
    return [term.name for term in design.schema.coding.terms()]


class _FrameForR:
    """The frame ``d`` of one design: the response, the predictors, and then all other columns."""

    data: pd.DataFrame

    def __init__(self, design: Design, variables: dict[str, Any]) -> None:
        self.design, self.segment = design, design.source.segment
        whole = design if self.segment is None else self.segment.whole
        check_memory(
            4 * whole.nobs * len(whole.names), "a copy of the data for R", "use fewer columns"
        )
        self.obstacle, source = _obstacle(whole), whole.source
        is_wide = isinstance(source.x, pd.DataFrame) and len(whole.names) > _MAX_R_VARIABLES
        is_fitted = source.formula is None and source.x is None
        self.is_own = bool(self.obstacle or is_wide or is_fitted or source.segment)
        self.whole = _own_columns(whole) if self.is_own else whole
        source = self.whole.source

        self.formula: str | None = None
        self.groupings: str | None = None  # R code for the factors of random intercepts
        if source.formula is None:
            self._read_columns()
        else:
            self._read_formula(source.formula)

        self.variables: dict[str, str] = {}  # R's variables, and the columns that hold them
        if source.weights is not None:
            self.variables["w"] = self._add("weight", pd.Series(source.weights))
        if self.is_own and whole.data.offset is not None:
            self.variables["offset"] = self._add("offset", pd.Series(whole.data.offset))
        if self.is_own and whole.data.groups is not None:
            pairs = zip(whole.schema.group_names, whole.data.groups.T, strict=True)
            added = [self._add(label, pd.Series(codes + 1.0)) for label, codes in pairs]
            self.groupings = f"d[{literal(added)}]"
        self.covariates: list[str] = []
        if source.covariates is not None and (z := whole.schema.covariates) is not None:
            used = z.names if self.is_own else [term.name for term in z.terms]
            self.covariates = [self._add(c, _as_in_frames(source.covariates[c])) for c in used]
        self.required = [*self.variables.values(), *self.covariates]

        self.label: str | None = None
        if self.segment is not None:
            labels = _for_r(as_categories(self.segment.labels))
            self.label = labels.iloc[self.segment.rows[0]]
            self.by = self._add(self.segment.labels.name or "by", self._given(labels))
            variables = {k: _spread(v, self.segment.rows, whole.nobs) for k, v in variables.items()}
        for variable, values in variables.items():
            self.variables[variable] = self._add(variable, _for_r(self._given(values)))

    def _given(self, values: Any) -> pd.Series:
        """From the rows of the whole sample to those that the user gave."""
        return _spread(values, self.whole.source.used, self.whole.source.n_given)

    def _add(self, wanted: Hashable, column: pd.Series) -> str:
        if wanted in self.data and self.data[wanted].equals(column):
            return str(wanted)
        label = _unused(wanted, self.data)
        self.data = pd.concat([self.data, column.rename(label)], axis=1)
        return label

    def _read_columns(self) -> None:
        x, y = _predictors(self.whole).rename(columns=str), _responses(self.whole)
        responses = [_unused(each, x) for each in y]
        self.data = pd.concat([y.set_axis(responses, axis=1), x], axis=1)
        self.n_responses, self.n_modelled, self.has_dot = len(responses), self.data.shape[1], True
        self.left = (
            call("cbind", map(name, responses)) if len(responses) != 1 else name(responses[0])
        )
        if not isinstance(self.whole.source.x, Matrix):  # it has factors
            self.formula = f"{self.left} ~ ."

    def _read_formula(self, formula: Formula) -> None:
        frame = self.whole.source.frame
        assert frame is not None
        read = formula.columns_read(frame, removed=True)
        # A function may tell text from a factor, as as.numeric does.
        calls = (v for v in (formula.response, *formula.variables) if isinstance(v, Expression))
        as_text = {c for v in calls for c in columns_in(v, frame)} - formula.made_factors(frame)
        columns = sorted((c for c in frame if c in read), key=formula.not_in_dot.__contains__)
        self.data = pd.DataFrame({c: _for_r(frame[c], as_text=c in as_text) for c in columns})
        self.n_modelled = len(read - {*formula.not_in_dot})
        self.has_dot = any(token.text == "." for token in tokenise(formula.text))
        bare = [formula.variables[term[0]] for term in formula.terms if len(term) == 1]
        kept = set(_coded_terms(self.whole))
        ones = [each for each in bare if isinstance(each, str) and each not in kept]
        self.formula = " - ".join([code.formula(formula.text, columns), *map(name, ones)])
        self.formula += "" if formula.has_intercept else " + 1"  # which its dummies span
        if formula.groupings:
            self.groupings = call("grouping_factors", [self.formula, "d"])
            self.formula = call("lme4::nobars", [self.formula])

    def _frame_arguments(self, formula: str, subset: Sequence[str] = ()) -> list[str]:
        """Of lm and model.frame, which evaluate the formula on all rows before they drop any."""
        if self.has_dot and self.data.shape[1] > self.n_modelled:
            formula = f"terms({formula}, data = d[1:{self.n_modelled}])"
        given = [formula, "d"]
        if self.whole.source.missing != "raise" and self.required:
            subset = [*subset, call("complete.cases", map(name, self.required))]
        if self.whole.source.missing != "raise" and self.groupings:
            subset = [*subset, "complete.cases(groupings)"]
        return given + ([f"subset = {' & '.join(subset)}"] if subset else [])

    def _twin(self, steps: list[str], frame: str | None) -> Twin:
        """`frame` is R's model frame, if R has read a formula of the user's."""
        twin = Twin(self.data, segment=self.label).then(*steps)
        if self.obstacle:
            unchecked = tuple(Output(each, None, None) for each in ("response", "columns", "terms"))
            caveat = f"{self.obstacle}, so R was given pycare's own columns."
            return twin._replace(
                model_outputs=unchecked, caveat=f"Only the arithmetic was checked: {caveat}"
            )
        source = self.design.source
        if frame is None or source.formula is None or self.segment or source.missing == "mean":
            return twin
        return twin._replace(model_outputs=_model_outputs(self.design, frame))

    def lm(self) -> Twin | None:
        source, data = self.design.source, self.design.data
        changes = (source.kept_columns, source.outcomes, data.offset)
        is_altered = source.missing == "mean" or any(each is not None for each in changes)
        # relaimpo writes the names of columns into formulas, and a column would hide `segment`.
        hides = self.segment is not None and "segment" in self.data
        if self.is_own or is_altered or hides or not all(map(code.is_name, self.data)):
            return None
        subset = [f"{self.by} %in% segment"] if self.segment else []
        self.required = []  # lm sees to the gaps in its weights
        given = self._frame_arguments(self.formula or f"{self.left} ~ .", subset)
        given += [f"weights = {self.variables['w']}"] if "w" in self.variables else []
        return self._twin([f"model <- {call('lm', given)}"], "model.frame(model)")

    def matrices(self, generalised: bool) -> Twin:
        source, whole = self.design.source, self.whole
        drops_rows = whole.source.missing != "raise"
        used = "used" if drops_rows else "d"
        steps = self._from_formula(generalised) if self.formula else self._from_columns()
        if self.groupings:
            steps.insert(0, f"groupings <- {self.groupings}")
            steps += ["groupings <- groupings[rownames(frame), , drop = FALSE]"] * drops_rows
        if self.formula and drops_rows and (self.variables or self.covariates or self.segment):
            steps.append("used <- d[rownames(frame), ]")
        steps += [
            f"{variable} <- {used}${name(column)}" for variable, column in self.variables.items()
        ]
        if self.design.covariates is not None:
            z = f"droplevels({used}[{literal(self.covariates)}])"
            steps.append(f"Z <- model.matrix(~ ., {z})[, -1, drop = FALSE]")
        kept = source.kept_columns
        if self.is_own:
            kept = whole.names.get_indexer(self.design.names) if self.segment else None
        columns = "" if kept is None else positions(kept)
        if self.segment is not None:
            steps += self._of_segment(used, columns, Twin(self.data, tuple(steps)).leaves("offset"))
        elif columns:
            steps.append(f"X <- X[, {columns}, drop = FALSE]  # the other columns add nothing")
        if source.outcomes is not None:
            steps.append(f"y <- cox_residuals(y{', Z' * (self.design.covariates is not None)})")
        if source.missing == "mean":
            steps.append(f"X <- fill_with_means(X{', w' * ('w' in self.variables)})")
        return self._twin(steps, None if generalised else "frame")

    def _from_formula(self, generalised: bool) -> list[str]:
        assert self.formula is not None
        given = [*self._frame_arguments(self.formula), "drop.unused.levels = TRUE"]
        if self.whole.source.missing == "mean":
            given.append("na.action = omit_unfillable")
        has_offset = self.whole.data.offset is not None
        return [
            f"frame <- {call('model.frame', given)}",
            "offset <- c(model.offset(frame))" * has_offset,
            f"y <- {_response(self.whole, 'frame', generalised)}",
            "X <- model.matrix(terms(frame), frame)[, -1, drop = FALSE]",
        ]

    def _from_columns(self) -> list[str]:
        k, missing, used = self.n_responses, self.whole.source.missing, "d"
        steps = []
        if missing == "drop" or (missing == "mean" and (k or self.required)):
            needed = [
                *range(self.n_modelled if missing == "drop" else k),
                *self.data.columns.get_indexer(pd.Index(self.required)),
            ]
            used = "used"
            steps.append(f"used <- d[complete.cases(d[{positions(needed)}]), ]")
        y = f"{used}[[1]]" if k == 1 else f"as.matrix({used}[1:{k}])"
        return [
            *steps,
            f"y <- {y}" * bool(k),
            f"X <- as.matrix({used}[{positions(range(k, self.n_modelled))}])",
        ]

    def _of_segment(self, used: str, columns: str, has_offset: bool) -> list[str]:
        vectors = dict.fromkeys(["y", *self.variables, *["offset"] * has_offset])
        vectors |= {"groupings": None} if self.groupings else {}
        steps = [f"rows <- {used}${name(self.by)} %in% segment"]
        steps += [f"{each} <- subset({each}, rows)" for each in vectors]
        steps.append(f"X <- X[rows, {columns}, drop = FALSE]")
        own, of_all = self.design.schema.covariates, self.whole.schema.covariates
        if own is not None and of_all is not None:
            steps.append(
                f"Z <- Z[rows, {positions(of_all.names.get_indexer(own.names))}, drop = FALSE]"
            )
        return steps


def _response(design: Design, frame: str, generalised: bool = False) -> str:
    response = f"model.response({frame})"
    if generalised or design.schema.endog_kind == "classes" or design.source.outcomes is not None:
        return response
    response = f'model.response({frame}, "numeric")' if design.data.y.ndim == 1 else response
    return response + f" - c(model.offset({frame}))" * (design.data.offset is not None)


def _model_outputs(design: Design, frame: str) -> tuple[Output, ...]:
    kept, response = design.source.kept_columns, _response(design, frame)
    if design.schema.endog_kind == "classes":
        response = f"as.integer(factor({response})) - 1"
    elif design.source.outcomes is not None:
        response = f"cox_residuals({response}{', Z' * (design.covariates is not None)})"
    matrix = f"model.matrix(terms({frame}), {frame})"
    columns = "-1" if kept is None else positions(kept + 1)
    widths = [len(term.columns) for term in design.schema.terms]
    owners = f'as.integer(factor(attr({matrix}, "assign")[{columns}]))'
    return (
        Output("response", design.data.y, response, has_units=True),
        Output("columns", design.data.x.to_numpy(), f"{matrix}[, {columns}]", has_units=True),
        Output("terms", np.repeat(np.arange(len(widths)) + 1, widths), owners),
    )
