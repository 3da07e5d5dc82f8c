"""One reader serves every argument that has a value for each row, and every follow-up."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import sparse

from pycare import CAR, CAT, RC, AssumptionWarning, InputError, MultiCAR, RelativeImportance
from tests.genomics import annotated
from tests.helpers import assert_close, assert_same_table, labelled, problem

pytestmark = pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
N = 60
CODES = np.arange(N) % 3


@pytest.fixture
def d():
    y, X = problem(1, N, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y, code=CODES)
    return frame.assign(region=np.array(["N", "S"])[np.arange(N) // 30], pupil=np.arange(N) // 2)


@pytest.fixture
def shares(d):
    return RelativeImportance.from_formula("y ~ a + b", d).fit()


BIG = 2**53
DAYS = np.array(["2024-01-01", "2024-02-01", "2024-03-01"], dtype="datetime64[ns]")
LABELS = {
    "an Enum": (pl.Series(np.array(["z", "m", "a"])[CODES], dtype=pl.Enum([*"zma"])), [*"zma"]),
    "long ids": (pl.Series([BIG + int(k) for k in CODES]), [BIG, BIG + 1, BIG + 2]),
    "dates": (DAYS[CODES], list(map(pd.Timestamp, DAYS))),
    "a list": ([["x", "y", "z"][k] for k in CODES], [*"xyz"]),
    "a sparse column": (sparse.csr_array(CODES[:, None]), [0, 1, 2]),
}


@pytest.mark.parametrize("form", LABELS)
def test_labels_keep_their_values_and_their_order(shares, form):
    labels, levels = LABELS[form]
    segments = shares.by(labels)
    assert list(segments) == levels
    assert_close(segments.estimates, shares.by(CODES).estimates)
    resampled = (shares.bootstrap(4, clusters=each, rng=1).replicates for each in (labels, CODES))
    assert_close(*resampled)


@pytest.mark.parametrize(
    "labels",
    [
        np.ma.array(BIG + CODES, mask=np.arange(N) == 7),
        pl.Series([None if i == 7 else BIG + int(k) for i, k in enumerate(CODES)]),
        [None if i == 7 else BIG + int(k) for i, k in enumerate(CODES)],
    ],
)
def test_a_gap_among_long_ids_is_a_gap_and_merges_none(shares, labels):
    with pytest.warns(match="1 of 60 rows have no label"):
        segments = shares.by(labels)
    assert {k: segments[k].nobs for k in segments} == {BIG: 20, BIG + 1: 19, BIG + 2: 20}
    with pytest.raises(InputError, match="clusters has no label in row 7"):
        shares.bootstrap(4, clusters=labels)


def test_two_columns_give_a_segment_for_each_combination(d, shares):
    segments = shares.by(["region", "code"])
    assert list(segments) == [(region, code) for region in "NS" for code in range(3)]
    alone = RelativeImportance.from_formula("y ~ a + b", d[(d.region == "S") & (d.code == 1)])
    assert_close(segments["S", 1].importance, alone.fit().importance)
    assert "S, 1" in str(segments)
    assert "region, code" in str(segments)
    assert_same_table(shares.by(d[["region", "code"]]).to_frame(), segments.to_frame())


@pytest.mark.parametrize("formula", ["y ~ a + b", "np.exp(y / 9) ~ np.exp(a) + C(code)"])
@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_fits_frame_may_be_sorted_in_place(d, formula):
    fit = smf.ols(formula, d).fit()
    results = RelativeImportance.from_results(fit).fit()
    before = results.by("region").estimates, results.bootstrap(4, clusters="pupil", rng=1).bse
    d.sort_values("y", inplace=True, ignore_index=True)
    assert_close(results.by("region").estimates, before[0])
    assert_close(results.bootstrap(4, clusters="pupil", rng=1).bse, before[1])
    with pytest.raises(InputError, match="the formula's data were changed after the fit"):
        RelativeImportance.from_results(fit).fit().by("region")


@pytest.mark.parametrize("wrap", [pd.DataFrame, np.asarray])
def test_the_columns_of_x_never_serve_as_covariates(rng, wrap):
    (y, X), Z = problem(2, N, 4), pd.DataFrame(rng.normal(size=(N, 2)))
    refit = CAR(y, wrap(X), covariates=Z).fit().select("top", k=2).refit()
    with pytest.raises(InputError, match="pass covariates=$"):
        refit.predict(pd.DataFrame(X))
    assert_close(refit.predict(pd.DataFrame(X), covariates=Z), refit.fittedvalues)


def test_a_segments_refit_refuses_a_level_that_it_never_saw(d):
    d["g"] = np.where(d.region == "N", np.array([*"uvw"])[CODES], np.array([*"vvw"])[CODES])
    south = CAR.from_formula("y ~ a + g", d).fit().by("region")["S"].select("top", k=2).refit()
    with pytest.raises(InputError, match="row 0 has a level of 'g' that none of the fitted rows"):
        south.predict(d[:3])


@pytest.mark.filterwarnings("ignore::pycare.PycareWarning")
def test_identical_columns_share_their_place_in_stability():
    codes, X = labelled(1, [30, 30], 12)
    X[:, :5] = X[:, [0]]
    for results in CAR(codes, X).fit(diagonal=True), CAT(codes, X).fit(diagonal=True):
        assert_close(results.stability(3, n_resamples=3, rng=1).frequency[:5], np.full(5, 0.6))
    assert_close(RC(codes, X).fit(k=1, start="single", causal_weight=0).stability(3)[:5], [0.2] * 5)


@pytest.mark.parametrize("argument", ["covariates", "weights"])
@pytest.mark.parametrize(
    ("value", "cause"), [(3, "not be 3"), (np.ones((N, 2, 2)), "3 dimensions")]
)
def test_what_has_no_value_for_each_row_is_named(argument, value, cause):
    with pytest.raises(InputError, match=f"{argument} must have a value for each row.*{cause}"):
        CAR(*problem(1, N, 4), **{argument: value})


def test_an_x_without_row_labels_takes_those_of_the_response():
    y, X = problem(1, 30, 4)
    y = pd.Series(y, np.arange(30)[::-1]).mask(np.arange(30) == 3)
    results = CAR(y, X, missing="drop").fit()
    refit = results.select("top", k=2).refit()
    assert_close((refit.fittedvalues + refit.resid)[y.dropna().index], y.dropna())
    assert results.cross_validate(2, repeats=1).predictions().loc[0].index.equals(y.dropna().index)


@pytest.mark.parametrize(("third", "message"), [("case ", "look alike"), (" ", "blank")])
def test_a_class_that_a_slip_has_made_is_warned_of(rng, third, message):
    with pytest.warns(AssumptionWarning, match=message):
        CAT(["case", "control"] * 10 + [third] * 3, rng.normal(size=(23, 2)))


def test_covariates_too_collinear_to_adjust_for_are_warned_of(rng):
    (y, X), year = problem(1, 30, 4), rng.uniform(2015, 2019, 30)
    CAR(y, X, covariates=np.vander(year - 2017, 4)[:, :3])
    with pytest.warns(AssumptionWarning, match="nearly collinear"):
        CAR(y, X, covariates=np.vander(year, 4)[:, :3])


@pytest.mark.parametrize(
    "fit",
    [
        lambda y, X, k: CAR(y, X, covariates=pd.Categorical(k), missing="drop"),
        lambda y, X, k: CAR.from_formula(
            "y ~ .", {"y": y, "x": X[:, 0], "k": pd.Categorical(k)}, missing="drop"
        ),
        lambda y, X, k: CAT(pd.Categorical(k), X, missing="drop"),
        lambda y, X, k: CAT(np.where(np.isnan(y), None, k), X, missing="drop"),
        lambda y, X, k: CAR(np.ma.array(k, mask=np.isnan(y)), X, missing="drop"),
        lambda y, X, k: CAR(y, np.ma.array(k), missing="drop"),
        lambda y, X, k: CAR(y, k.astype(object), missing="drop"),
    ],
)
def test_the_na_of_r_stays_a_gap_in_factors_objects_and_masked_arrays(fit):
    (y, X), k = problem(1, 30, 2), np.arange(30, dtype=np.int32) % 2
    k[[4, 7]], y[7] = -(2**31), np.nan
    assert fit(y, X, k).fit(lambda_=0).nobs == 28


def test_sparse_covariates_and_responses_are_read_as_dense_ones(rng):
    (y, X), Z = problem(1, N, 4), rng.normal(size=(N, 2))
    Y = np.column_stack([y, y + X[:, 3]])
    given = MultiCAR(sparse.csr_array(Y), X, covariates=sparse.csc_array(Z))
    assert_close(given.fit().scores, MultiCAR(Y, X, covariates=Z).fit().scores)


def test_the_raw_counts_of_an_anndata_are_an_x(d):
    data = annotated(d[["a", "b", "c"]].rename(index=str), sparse.csr_matrix)
    data.raw = data
    assert_close(CAR(d.y.to_numpy(), data.raw).fit(), CAR(d.y, d[["a", "b", "c"]]).fit())


def test_an_option_that_statsmodels_ignored_is_named(d):
    with pytest.warns(match="freq_weights"):
        fit = smf.ols("y ~ a + b", d, freq_weights=CODES + 1).fit()
    with pytest.raises(InputError, match="OLS ignores freq_weights"):
        RelativeImportance.from_results(fit)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_integer_that_r_stores_for_na_is_a_gap(d, dtype):
    counts = np.round(3 * d.a).to_numpy(dtype)
    counts[5] = -(2**31)
    coded, plain = d.assign(a=counts), d.assign(a=np.where(counts < -99, np.nan, counts))
    expected = CAR(d.y, plain[["a", "b"]], missing="drop").fit()
    assert_close(CAR(d.y, coded[["a", "b"]], missing="drop").fit(), expected)
    assert_close(CAR.from_formula("y ~ I(a) + b", coded, missing="drop").fit(), expected)
    assert CAR(counts, d[["b", "c"]], missing="drop").fit().nobs == N - 1
    with pytest.raises(InputError, match=r"'a' has a missing value \(-2147483648, which is R's NA"):
        CAR(d.y, coded[["a", "b"]])


UNDER_A_CAP = """
import resource
import numpy as np, pycare
from scipy import sparse
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
rng = np.random.default_rng(0)
x, wide = rng.normal(size=(200_000, 2)), sparse.eye_array(40_000, format="csr")
for model in (
    lambda: pycare.MultiCAR(wide, x[:40_000]),
    lambda: pycare.CAR(x[:, 0], x, covariates=(np.arange(200_000) % 300).astype(str)),
    lambda: pycare.CAT(np.arange(40_000) % 2, wide),
):
    try:
        model().fit()
    except pycare.LimitError as error:
        print(error)
# This process's own peak. getrusage would start from the peak of the process that started it.
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap and the unit of memory are Linux's")
def test_limits_refuse_before_the_memory_is_spent():
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    *refusals, kilobytes = run.stdout.splitlines()
    causes = ["holding Y", "299 columns of covariates", "Gram matrix"]
    assert [cause in text for cause, text in zip(causes, refusals, strict=True)] == [True] * 3
    assert int(kilobytes) < 700_000
