"""Lanczos's method and the Cholesky factor give the numbers of the definitions, at less cost."""

import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pytest

import pycare
from pycare import CAR, CAT, DataUnavailableError, LimitError
from pycare.blocks.matrix import Matrix
from pycare.core import limits
from pycare.report.results import estimate_of
from pycare.shrinkage import moments, whitener
from pycare.shrinkage.tall import TallMoments
from pycare.shrinkage.wide import WideMoments
from r_reference.independent import exact_car
from tests.helpers import assert_close, labelled, literal_car, literal_cat, problem
from vignettes.experiments import conditioning

shapes = pytest.mark.parametrize("shape", [(200, 450), (450, 200)])


def forbid(monkeypatch, *spectra):
    def fail(self):
        raise AssertionError("a slower route was taken")

    for kind in (TallMoments, WideMoments):
        for name in spectra:
            monkeypatch.setattr(kind, name, property(fail))


@pytest.fixture
def _no_spectrum(monkeypatch):
    forbid(monkeypatch, "spectrum_of_gram", "spectrum_of_data")


def numbers(y, X, **options):
    fit = CAR(y, X, **options).fit(null="beta")
    model = fit.select("top", k=X.shape[1] - 10).refit()
    params = model.params.sort_index()  # rounding decides the order of tied columns
    return fit.scores, fit.pvalues, fit.rsquared_null, params, model.rsquared_shrunk


@shapes
@pytest.mark.usefixtures("_no_spectrum")
def test_weighted_scores_are_those_of_the_definition(shape, rng):
    (y, X), weights = problem(1, *shape), rng.uniform(0.2, 3, shape[0])
    fit = CAR(y, X + 1e4, weights=weights).fit()
    assert_close(fit.scores, literal_car(X, y, fit.lambda_, weights))


@shapes
def test_all_options_together_agree_with_the_eigenvectors(shape, rng, monkeypatch):
    y, X = problem(1, *shape)
    options = {"weights": rng.integers(0, 9, len(y)), "covariates": X[:, :3] @ rng.random((3, 2))}
    X[:, 5], X[:, 6], X[3, 9] = 4.0, X[:, 7], np.nan
    with pytest.warns(pycare.ConstantColumnWarning), monkeypatch.context() as patch:  # noqa: PT031
        patch.setattr(whitener, "_LEAST_LARGE_SIDE", 10**6)
        expected = numbers(y, X, missing="mean", **options)
        patch.undo()
        forbid(patch, "spectrum_of_gram", "spectrum_of_data")
        found = numbers(y, X, missing="mean", **options)
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize("p", [200, 450])
@pytest.mark.usefixtures("_no_spectrum")
def test_class_scores_and_the_inverse_are_those_of_the_definition(p):
    labels, X = labelled(1, [100, 90, 110], p)
    fit = CAT(labels, X).fit(lambda_=0.4, lambda_var=0.2, lambda_freqs=1)
    assert_close(fit.scores, literal_cat(X, labels, 0.4, 0.2, np.full(3, 1 / 3)))
    shrunk = 0.99 * np.corrcoef(X.T) + 0.01 * np.eye(p)
    assert_close(pycare.invcor_shrink(X, lambda_=0.01), np.linalg.inv(shrunk))


@pytest.mark.parametrize("shape", [(150, 300), (300, 150)])
@pytest.mark.parametrize("kind", conditioning.KINDS)
def test_ten_digits_on_either_side_of_the_switch(kind, shape):
    for found in conditioning.errors(kind, *shape, lambdas=[1e-3, 1e-4, 1e-6]):
        del found["condition"]
        assert max(found.values()) < 1e-10


@pytest.mark.parametrize("shape", [(14, 18), (30, 14)])
def test_against_60_digits(shape, monkeypatch):
    monkeypatch.setattr(whitener, "_LEAST_LARGE_SIDE", 1)
    monkeypatch.setattr(whitener, "_LEAST_STEPS", 1)
    forbid(monkeypatch, "spectrum_of_gram", "spectrum_of_data")
    y, X = problem(1, *shape)
    X = X[:, :3] @ np.cos(np.outer([1, 2, 3], np.arange(shape[1])))  # so that few steps are needed
    scores, slopes = exact_car(X, y, 1e-4)
    assert_close(pycare.carscore(X, y, lambda_=1e-4), scores)
    assert_close(pycare.slm(X, y, lambda_=1e-4, lambda_var=0).coefficients.iloc[0, 1:], slopes)


def test_a_strong_factor_and_a_small_intensity_need_no_qr(monkeypatch):
    forbid(monkeypatch, "spectrum_of_data")
    X, y = conditioning.simulate("falling factors", 400, 400)
    expected = literal_car(X, y, 5e-4)
    assert_close(pycare.carscore(X, y, lambda_=5e-4), expected)  # which outlasts Lanczos's steps
    assert_close(pycare.MultiCAR(y[:, None], X).fit(lambda_=5e-4).scores.iloc[:, 0], expected)


def test_spreads_at_an_intensity_just_below_one():
    y, X = problem(1, 300, 150)
    spreads = estimate_of(pycare.carscore(X, y, lambda_=1 - 1e-13)).scores.spreads
    assert_close(spreads, np.ones(150))


@shapes
def test_scores_and_slopes_read_x_twice(shape, monkeypatch):
    (y, X), passes, fold = problem(1, *shape), [], Matrix._fold
    monkeypatch.setattr(Matrix, "_fold", lambda *given: passes.append(1) or fold(*given))
    pycare.carscore(X, y)
    assert len(passes) == 2
    pycare.slm(X, y, lambda_var=0)
    assert len(passes) == 4


def test_the_noise_level_waits_and_outlives_the_data():
    y, X = problem(1, 200, 450)
    first, second = pycare.carscore(X, y), pycare.carscore(X, y)
    small, copied = first.remove_data(), pickle.loads(pickle.dumps(first))
    X[0, 0] += 1
    assert small.rsquared_null == copied.rsquared_null > 0.5
    with pytest.raises(DataUnavailableError, match="X has changed"):
        _ = second.rsquared_null


@pytest.mark.parametrize("shape", [(150, 1500), (1500, 150), (150, 160)])
@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, lambda X: da.from_array(X, 700)])
def test_a_gram_matrix_that_is_summed_in_place(shape, store, monkeypatch):
    monkeypatch.setattr(moments, "MAX_BREADTH_FOR_THREADS", 100)
    monkeypatch.setattr(moments, "_PANEL_ROWS", 64)
    y, X = problem(1, *shape)
    fit = pycare.carscore(store(X), y)
    monkeypatch.undo()
    expected = pycare.carscore(X, y)
    assert_close(fit.lambda_, expected.lambda_)
    assert_close(fit.pvalues, expected.pvalues)


def test_memory_stays_within_the_stated_limit(monkeypatch):
    (y, X), square = problem(1, 2010, 2100), 8 * 2010**2
    monkeypatch.setattr(limits, "_memory_limits", lambda: [(2.5 * square, "the container's")])
    tracemalloc.start()
    fit = pycare.carscore(X, y, lambda_=0.5)
    assert fit.pvalues.min() < 1e-3
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * square
    with pytest.raises(LimitError, match="decomposing the 2,010 x 2,010 Gram matrix"):
        fit.decorrelate(X[:100])


@pytest.mark.parametrize("model", [CAR, pycare.MultiCAR])
def test_what_is_known_to_need_eigenvectors_is_refused_unread(model, monkeypatch):
    def unreadable(*given):
        raise AssertionError("the data were read")

    monkeypatch.setattr(limits, "_memory_limits", lambda: [(1e8, "the container's")])
    y, X = problem(1, 2000, 2001)
    fitting = model(y, X)
    monkeypatch.setattr(Matrix, "_fold", unreadable)
    with pytest.raises(LimitError, match="decomposing the 2,000 x 2,000"):
        fitting.fit(lambda_=0 if model is CAR else None)
