"""Memory maps, zarr and Dask give the in-memory result, without holding the data."""

import os
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import Client, LocalCluster

import pycare
from pycare import CAR, LimitError, RelativeImportance, slm
from tests.helpers import assert_close, problem

shapes = pytest.mark.parametrize("shape", [(40, 6000), (30_000, 8)])


def genotypes(shape):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 2, shape, dtype=np.int8) + rng.integers(0, 2, (shape[0], 1), dtype=np.int8)
    return X[:, :5].sum(axis=1) + rng.normal(size=shape[0]), X


def analyses(y, X, **options):
    car = CAR(y, X, **options).fit()
    found = [car.scores, car.pvalues, car.lambda_, car.select("top", k=3).refit().params]
    if not options:
        fit = slm(X, y, [range(X.shape[1]), [4, 2]], lambda_var=0)
        found += [fit.coefficients, fit.predict(X)]
    if X.shape[0] > X.shape[1]:
        found.append(RelativeImportance(y, X, **options).fit().importance)
    return found


def assert_same_analyses(y, stored, X, **options):
    for ours, expected in zip(
        analyses(y, stored, **options), analyses(y, X, **options), strict=True
    ):
        assert_close(ours, expected)


def peak_memory(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        # How long a worker keeps asking one that has died for its results.
        dask.config.set({"distributed.comm.timeouts.connect": "10s"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@shapes
def test_memory_maps_and_zarr(shape, tmp_path):
    y, X = genotypes(shape)
    np.save(tmp_path / "x.npy", X)
    store = zarr.create_array(tmp_path / "x.zarr", data=X, chunks=(shape[0] // 3, shape[1] // 3))
    for stored in (np.load(tmp_path / "x.npy", mmap_mode="r"), store):
        assert_same_analyses(y, stored, X.astype(float))


@pytest.mark.parametrize("shape", [(200, 50_000), (200_000, 50)])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_extra_memory_is_under_a_quarter_of_x(shape, layout):
    y, X = problem(1, *shape)
    stored = layout(X)
    assert peak_memory(lambda: CAR(y, stored).fit()) < X.nbytes / 4


@pytest.mark.parametrize(
    ("shape", "chunks"),
    [((30, 900), (30, 250)), ((30, 900), (7, 400)), ((900, 8), (250, 3)), ((900, 8), (900, 1))],
)
def test_any_chunks_and_a_large_offset(shape, chunks):
    y, X = problem(1, *shape)
    with dask.config.set(scheduler="synchronous"):
        assert_same_analyses(y, da.from_array(X + 1e9, chunks), X + 1e9)


@pytest.mark.parametrize(("shape", "chunks"), [((30, 900), (30, 450)), ((900, 8), (450, 8))])
def test_a_cluster(client, shape, chunks):
    y, X = problem(1, *shape)
    assert_same_analyses(y, da.from_array(X, chunks), X)


@pytest.mark.parametrize("shape", [(30, 900), (900, 8)])
def test_weights_and_incomplete_rows_on_dask(shape):
    y, X = problem(1, *shape)
    X[3, 5] = np.nan
    assert_same_analyses(y, da.from_array(X, 300), X, weights=np.arange(len(y)) % 4, missing="drop")


@pytest.mark.parametrize(
    ("shape", "chunks"), [((200, 50_000), (200, 5000)), ((100_000, 100), (10_000, 100))]
)
def test_the_client_never_holds_x(client, shape, chunks):
    X = da.random.default_rng(1).normal(size=shape, chunks=chunks)
    X = X + X[:, :1]
    y = X[:, :3].sum(axis=1).compute() + np.random.default_rng(1).normal(size=shape[0])
    assert peak_memory(lambda: CAR(y, X).fit().pvalues) < X.nbytes / 3


def test_the_loss_of_a_worker(client, tmp_path):
    y, X = problem(1, 30, 2000)
    mark, client_pid = tmp_path / "died", os.getpid()

    def die_once(block, block_id=None):
        if block_id == (0, 5) and os.getpid() != client_pid and not mark.exists():
            mark.touch()
            os._exit(1)
        return block

    results = CAR(y, da.from_array(X, (30, 200)).map_blocks(die_once, dtype=float)).fit()
    assert mark.exists()
    assert_close(results, CAR(y, X).fit())


def test_what_cannot_fit_is_refused_without_reading_it():
    def unreadable(block):
        raise AssertionError("the data were read")

    huge = da.zeros((10**6, 10**6), chunks=10**5).map_blocks(unreadable, meta=np.empty((0, 0)))
    with pytest.raises(LimitError, match="1,000,000 x 1,000,000.*GB.*prescreen"):
        pycare.carscore(huge, np.arange(10.0**6))
    with pytest.raises(LimitError, match="1,000,000 x 1,000,000.*crossprod_powcor_shrink"):
        pycare.cor_shrink(huge[:10])
