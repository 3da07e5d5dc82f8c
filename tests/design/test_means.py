"""missing="mean" against pandas' fillna and R's own filling, and the code -127."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import pycare
from pycare import CAR, RC, InputError, MissingDataWarning, MultiCAR, RelativeImportance, RSeed
from pycare.rbridge import compare
from tests.genomics import genotypes

pytestmark = pytest.mark.filterwarnings("ignore::pycare.FdrWarning")


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.lognormal(size=(80, 7)), columns=[*"abcdwz", "y"])
    frame["y"] += frame["a"] + frame["b"]
    frame["g"] = pd.Categorical(rng.choice([*"pqr"], 80))
    frame = frame.mask(rng.random(frame.shape) < 0.06)
    frame["snp"] = rng.choice(np.array([0, 1, 2, -127], np.int8), 80)
    return frame


def test_gaps_take_the_weighted_means_of_the_rows_that_are_kept(data):
    data.loc[:5, "w"] = 0
    options = {"weights": "w", "covariates": ["z"]}
    ours = CAR.from_formula("y ~ a + b + c", data, missing="mean", **options).fit()
    kept = data.dropna(subset=[*"ywz"])
    means = {v: np.average(kept[v].dropna(), weights=kept["w"][kept[v].notna()]) for v in "abc"}
    by_hand = CAR.from_formula("y ~ a + b + c", kept.fillna(means), **options).fit()
    assert_allclose(ours.to_frame(), by_hand.to_frame())
    n_gaps = kept.loc[kept["w"] > 0, [*"abc"]].isna().sum().sum()
    text = " ".join(str(ours.summary()).replace(":", "").split())
    assert f"Gaps filled with means {n_gaps} " in text
    assert f"Rows dropped {80 - len(kept)} " in text
    new = data.dropna(subset="z")
    fit = ours.select("top", k=3).refit()
    assert_allclose(fit.predict(new), fit.predict(new.fillna(means)))


@pytest.mark.parametrize("shape", [(110, 1000), (3000, 40)])
@pytest.mark.parametrize(
    "store",
    [
        np.asarray,
        sparse.csr_array,
        lambda x: da.from_array(x, chunks=1000),
        lambda x: pd.DataFrame(x).astype({0: "Int8"}),
        lambda x: pd.DataFrame(x).astype({0: np.int16}).replace({0: {-127: np.nan}}),
    ],
)
def test_the_int8_code_is_a_gap(shape, store):
    X = genotypes(*shape, gaps=0.03)
    X.iloc[:, 0] = X.iloc[:, 0].fillna(0)
    y, coded = np.arange(len(X)) % 7, store(X.fillna(-127).to_numpy(np.int8))
    with pytest.raises(InputError, match="missing value .-127 in int8"):
        CAR(y, coded).fit()
    ours = CAR(y, coded, missing="mean").fit(lambda_=0.5)
    assert_allclose(ours.scores, CAR(y, X.fillna(X.mean())).fit(lambda_=0.5).scores, atol=1e-12)


def test_the_code_is_a_gap_in_a_computed_term_and_a_number_in_other_types(data):
    data = data.dropna()
    model = CAR.from_formula("y ~ a + I(snp^2)", data, missing="drop")
    assert model.fit().nobs == (data["snp"] >= 0).sum()
    assert CAR.from_formula("y ~ a + snp", data.astype({"snp": np.int16})).fit().nobs == len(data)


def test_factors_and_computed_terms_are_not_filled(data):
    with pytest.warns(MissingDataWarning, match="only plain columns") as caught:
        results = CAR.from_formula("y ~ a + log(b) + g", data, missing="mean").fit()
    assert len(caught) == 2
    assert results.nobs == len(data.dropna(subset=[*"ybg"]))


def test_each_response_takes_the_means_of_its_own_rows(data):
    many = MultiCAR(data[["y", "z"]], data[[*"abc"]], missing="mean").fit(lambda_=0.1)
    for name in "yz":
        alone = CAR(data[name], data[[*"abc"]], missing="mean").fit(lambda_=0.1)
        assert_allclose(many.scores[name], alone.scores)
        assert str(many[name].summary()) == str(alone.summary())


def test_awkward_columns(data):
    y, X = data["y"], data[[*"abc"]]
    with pytest.warns(pycare.ConstantColumnWarning, match="'c'"):
        CAR(y, X.assign(c=X["c"] * 0 + 0.1), missing="mean").fit()
    with pytest.raises(InputError, match="'c' has no observed value"):
        CAR(y, X.assign(c=np.where(y.isna(), 1, np.nan)), missing="mean")
    with pytest.raises(InputError, match="'c' has an infinite value in row 7$"):
        CAR(y.fillna(0), X.assign(c=X["c"].mask(X.index == 7, np.inf)), missing="mean")


@pytest.mark.parametrize("model", [RC, RelativeImportance])
def test_other_models_refuse_it(model, data):
    with pytest.raises(InputError, match='missing="mean" is only for'):
        model(data["y"], data[[*"ab"]], missing="mean")
    with pytest.raises(InputError, match='missing="mean" is only for'):
        model.from_formula("y ~ a + b", data, missing="mean")


@pytest.mark.filterwarnings("ignore::pycare.MissingDataWarning")
def test_r_fills_the_gaps_itself(data, needs_r):
    needs_r("care", "corpcor", "crossval")
    options = {"missing": "mean", "covariates": data[["z"]]}
    models = [
        CAR(data["y"], data[["a", "b", "snp"]], weights=data["w"], **options),
        CAR(data["y"], data[["a", "g", "snp"]], **options),
        CAR.from_formula("y ~ . - z - w", data, missing="mean"),
        CAR.from_formula("y ~ a + snp + log(b) + c * g + offset(d)", data, **options),
    ]
    for model in models:
        assert compare(model.fit()).passed
    assert compare(models[1].fit().cross_validate([2], repeats=2, rng=RSeed(1))).passed


def test_a_transposed_table_is_recognised():
    X = genotypes(20, 50)
    y = pd.Series(np.arange(20), X.index)
    for endog, exog in [(y.to_numpy(), X.T.to_numpy()), (y, X.T.head(20)), (y.head(15), X.T)]:
        with pytest.raises(InputError, match="transpose X"):
            CAR(endog, exog)
    with pytest.raises(InputError, match="y has 15 rows but X has 20$"):
        CAR(y.head(15), X)
