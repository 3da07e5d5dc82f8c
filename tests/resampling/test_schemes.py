"""The schemes draw what their streams dictate, whatever the batch."""

import numpy as np
import pytest

from pycare import RSeed
from pycare.resampling.schemes import Folds, RowBootstrap, Subsamples
from pycare.resampling.streams import as_stream


def drawn(scheme, rng, n_resamples, batch=1):
    return np.vstack(list(scheme.counts(as_stream(rng), n_resamples, batch)))


@pytest.mark.parametrize("rng", [1, RSeed(1)])
@pytest.mark.parametrize("scheme", [RowBootstrap(11), Subsamples(11, 5), Folds(11, 3)])
def test_the_batch_changes_no_draw(scheme, rng):
    assert drawn(scheme, rng, 9, batch=4).tolist() == drawn(scheme, rng, 9).tolist()


def test_replaying_r_stream_in_bounded_memory_changes_nothing(monkeypatch):
    monkeypatch.setattr("pycare.resampling.schemes._MAX_STORED", 200)
    monkeypatch.setattr("pycare.resampling.schemes.DRAWS_AT_ONCE", 70)
    indices = np.vstack(list(RowBootstrap(47).indices(RSeed(5).stream(), 30, 3)))
    assert (indices == RSeed(5).stream().integers(47, size=(47, 30)).T).all()


def test_a_subsample_holds_the_rows_of_r_sample():
    (counts,) = drawn(Subsamples(10, 4), RSeed(1), 1)
    assert (np.flatnonzero(counts) + 1).tolist() == [1, 4, 7, 9]  # set.seed(1); sample(10, 4)


def test_each_repeat_of_the_folds_tests_every_row_once():
    first, second = tested = 1 - drawn(Folds(11, 3), 1, 6).reshape(2, 3, 11)
    assert (tested.sum(axis=1) == 1).all()
    assert sorted(first.sum(axis=1)) == [3, 4, 4]
    assert (first != second).any()
