"""Stability in half-samples, against a literal loop and against pure noise."""

import numpy as np
import pytest

from pycare import CAR, DataUnavailableError, InputError, RSeed
from tests.helpers import assert_close, problem


@pytest.mark.filterwarnings("ignore::pycare.ShrinkageWarning")
@pytest.mark.parametrize("adjusted", [False, True])
def test_the_frequencies_and_the_threshold_are_those_of_a_literal_loop(adjusted):
    y, X = problem(1, 24, 30)
    Z = np.column_stack([X[:, 0] + np.cos(np.arange(24))])
    stable = (
        CAR(y, X, covariates=Z if adjusted else None)
        .fit()
        .stability(3, n_resamples=6, rng=RSeed(1))
    )
    residuals = y - np.polyval(np.polyfit(Z[:, 0], y, 1), Z[:, 0]) if adjusted else y
    stream = RSeed(1).stream()
    responses = [y, *(residuals[stream.permutation(24)] for _ in range(39))]
    counts = np.zeros((40, 30))
    for rows in (stream.choice(24, 12, replace=False) for _ in range(6)):
        for count, each in zip(counts, responses, strict=True):
            count += (
                CAR(each[rows], X[rows], covariates=Z[rows] if adjusted else None).fit().ranks <= 3
            )
    assert_close(stable.frequency, counts[0] / 6)
    assert stable.threshold == np.sort(counts[1:].max(axis=1))[-2] / 6
    assert set(stable.names) == {
        f"X{j + 1}" for j in np.flatnonzero(counts[0] / 6 > stable.threshold)
    }


def test_noise_is_seldom_stable_and_signal_is():
    rng, X = np.random.default_rng(5), problem(1, 60, 300)[1]
    runs = [
        CAR(rng.normal(size=60), X).fit().stability(10, n_resamples=20, rng=rng) for _ in range(20)
    ]
    assert np.mean([run.frequency.max() for run in runs]) > 0.5
    assert np.mean([len(run.names) > 0 for run in runs]) <= 0.1
    signal = CAR(X[:, 7] - X[:, 8] + 0.3 * rng.normal(size=60), X).fit().stability(3, rng=rng)
    assert set(signal.names) == {"X8", "X9"}


def test_a_subsample_without_cases_picks_nothing():
    X = problem(1, 20, 6)[1]
    stable = CAR(np.arange(20) == 0, X).fit().stability(2, n_resamples=200, rng=1)
    assert stable.frequency.sum() == pytest.approx(1, abs=0.2)


def test_bad_requests():
    y, X = problem(1, 20, 6)
    results = CAR(y, X).fit()
    for options, message in [({"k": 7}, "k must be"), ({"fraction": 0.1}, "3 to 19 rows, not 2")]:
        with pytest.raises(InputError, match=message):
            results.stability(**options)
    X[0, 0] += 1
    with pytest.raises(DataUnavailableError, match="changed"):
        results.stability()
