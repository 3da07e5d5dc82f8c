"""Threads over blocks: the same bits every time, within the user's settings."""

import itertools
import os
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
import threadpoolctl
from threadpoolctl import ThreadpoolController, threadpool_limits

from pycare import CAR, InputError
from pycare.blocks import threads
from pycare.blocks.matrix import Matrix
from pycare.blocks.threads import n_threads, one_blas_thread
from tests.helpers import assert_close, problem

BLAS = ThreadpoolController().select(user_api="blas")
WIDE = np.zeros((50, 40_000))
BROAD = np.zeros((400, 12_000))  # its blocks' summaries are too large for any to wait


@pytest.fixture(autouse=True)
def _two_threads():
    if not BLAS or not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this needs two cores on Linux, and a BLAS that threadpoolctl knows")
    # A with block around the test would keep other threads from setting OpenBLAS's limit.
    two_threads = BLAS.limit(limits=2)
    with BLAS.limit(limits=None):
        pass  # leaving it gives up this thread's control
    yield
    with two_threads:
        pass  # leaving it restores the limits


def blas_threads():
    return min(library["num_threads"] for library in BLAS.info())


def another_thread_can_limit_blas():
    def limited():
        with BLAS.limit(limits=1):
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(limited).result() == 1


def threads_of_a_pass(source, at_once=1):
    """Its first blocks wait until `at_once` of them are under way, whatever the scheduler does."""
    meeting, begun = threading.Barrier(at_once), itertools.count()

    def identify(_):
        if next(begun) < at_once:
            meeting.wait(timeout=30)
        time.sleep(0.001)  # any further thread would now take a block
        return [threading.get_ident()]

    return set(Matrix(source).map(1, identify))


def stays_in_the_calling_thread(source):
    return threads_of_a_pass(source) == {threading.get_ident()}


@pytest.mark.parametrize("source", [WIDE, BROAD])
def test_a_large_pass_uses_both_cores_and_puts_blas_back(source):
    assert len(threads_of_a_pass(source, at_once=2)) == 2
    assert set(Matrix(source).map(1, lambda _: [blas_threads()])) == {1}
    assert blas_threads() == 2


def test_no_threads_are_started_where_they_are_unwanted():
    assert stays_in_the_calling_thread(WIDE[:, :3000])
    with threadpool_limits(1):
        assert stays_in_the_calling_thread(WIDE)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(stays_in_the_calling_thread, WIDE).result()
    with dask.config.set(scheduler="synchronous"):
        assert stays_in_the_calling_thread(da.from_array(WIDE))
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert stays_in_the_calling_thread(WIDE)
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("source", [WIDE, BROAD])
def test_sums_are_merged_in_order_whichever_block_is_first(source):
    def late_if_even(block, positions):
        time.sleep(0.003 * (positions[0] // len(positions) % 2 == 0))
        return positions

    columns = np.arange(source.shape[1])
    assert np.array_equal(Matrix(source).map(1, late_if_even, columns), columns)


@pytest.mark.parametrize("shape", [(60, 20_000), (60_000, 20)])
def test_results_repeat_to_the_last_bit(shape):
    y, X = problem(1, *shape)
    first, second = (CAR(y, X).fit().to_frame() for _ in range(2))
    assert first.equals(second)
    with threadpool_limits(1):
        assert_close(
            CAR(y, X).fit().scores, first["score"].sort_index(key=lambda i: i.str[1:].astype(int))
        )


def test_an_error_in_a_thread_reaches_the_user_and_blas_is_put_back():
    y, X = problem(1, 60, 20_000)
    X[5, 12_345] = np.nan
    with pytest.raises(InputError, match="'X12346' has a missing value"):
        CAR(y, X).fit()
    assert blas_threads() == 2


@pytest.mark.parametrize("source", [WIDE, BROAD])
def test_ctrl_c_stops_after_the_blocks_that_are_under_way(request, source):
    # A run in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    started = []

    def interrupt(block):
        started.append(1)
        if len(started) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.01)
        return [0]

    with pytest.raises(KeyboardInterrupt):
        Matrix(source).map(1, interrupt)
    assert len(started) < 10 < len(Matrix(source).map(1, lambda _: [0]))
    assert blas_threads() == 2


def test_ctrl_c_at_any_call_of_a_pass_leaves_blas_as_it_was():
    source, files = np.zeros((500, 2000)), {threads.__file__, threadpoolctl.__file__}
    n_threads()  # the search for libraries is not part of each pass

    def pass_interrupted_at(call):
        calls = itertools.count()

        def interrupt(frame, event, _):
            code = frame.f_code  # Python ignores an error in a generator that it is closing
            if code.co_filename in files and code.co_name != "<genexpr>" and next(calls) == call:
                raise KeyboardInterrupt

        before = sys.gettrace()
        sys.settrace(interrupt)
        try:
            Matrix(source).map(1, lambda _: [0])
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(before)
        return False

    call = 0
    while pass_interrupted_at(call):
        assert {library["num_threads"] for library in BLAS.info()} == {2}, call
        assert another_thread_can_limit_blas(), call
        call += 1
    assert call > 100


def test_the_threads_take_the_callers_error_settings():
    with np.errstate(over="raise"):
        assert set(Matrix(BROAD).map(1, lambda _: [np.geterr()["over"]])) == {"raise"}


def test_our_own_limit_on_blas_takes_no_threads_from_a_pass():
    allowed = n_threads()
    with one_blas_thread():
        assert (blas_threads(), n_threads()) == (1, allowed)


def test_two_threads_hold_less_than_a_quarter_of_the_data(rng):
    X, y = rng.random((600, 12_000)), rng.random(600)
    model = CAR(y, X)
    tracemalloc.start()
    model.fit(lambda_=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


LAYOUTS = {
    "as stored": lambda x: Matrix(x),
    "single precision": lambda x: Matrix(x.astype(np.float32)),
    "every other column": lambda x: Matrix(x.repeat(2, axis=1)[:, ::2]),
    "some rows": lambda x: Matrix(x).take(rows=np.arange(1, len(x))),
    "some columns": lambda x: Matrix(x).take(columns=np.arange(1, x.shape[1])),
    "gaps": lambda x: Matrix(np.where(x > 0.9, np.nan, x), means=np.full(x.shape[1], 0.5)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_products_copy_little_in_any_layout(rng, layout):
    matrix = LAYOUTS[layout](rng.random((100, 30_000)))
    dense, (n, p) = matrix.read(), matrix.shape
    u, b = rng.random((n, 2)), rng.random((p, 2))
    tracemalloc.start()
    products = matrix.times(b), matrix.transpose_times(u)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_close(products[0], dense @ b)
    assert_close(products[1], dense.T @ u)
    assert peak < dense.nbytes / 8


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_limits_that_overlap_in_two_threads_leave_blas_as_it_was(first_to_end):
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        fits = [(first, one_blas_thread()), (second, one_blas_thread())]
        for thread, limit in fits:
            thread.submit(limit.__enter__).result()
            assert thread.submit(blas_threads).result() == 1
        for thread, limit in fits[first_to_end], fits[1 - first_to_end]:
            thread.submit(limit.__exit__, None, None, None).result()
        assert blas_threads() == 2
        assert another_thread_can_limit_blas()


def test_after_a_fit_another_thread_can_limit_blas():
    CAR(*problem(1, 60, 20_000)).fit()
    assert another_thread_can_limit_blas()


def test_a_limit_that_the_user_lifts_during_a_fit_stays_lifted():
    with ThreadPoolExecutor(1) as user:
        limit = user.submit(lambda: BLAS.limit(limits=1).__enter__()).result()
        with one_blas_thread():
            user.submit(limit.__exit__, None, None, None).result()
    assert blas_threads() == 2


def test_a_pass_uses_the_cores_beside_a_blas_that_threadpoolctl_does_not_know(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: BLAS.select(internal_api="accelerate"))
    assert n_threads() == len(os.sched_getaffinity(0))
    assert len(threads_of_a_pass(WIDE, at_once=2)) >= 2


def test_every_thread_of_a_pass_is_limited_where_each_has_its_own_limit(monkeypatch):
    own = threading.local()
    for kind in {type(library) for library in BLAS.lib_controllers}:
        monkeypatch.setattr(kind, "get_num_threads", lambda _: getattr(own, "limit", 2))
        monkeypatch.setattr(kind, "set_num_threads", lambda _, n: setattr(own, "limit", n))
    monkeypatch.setattr(threads, "_blas", lambda: BLAS.select(filepath=BLAS.info()[0]["filepath"]))
    assert set(Matrix(BROAD).map(1, lambda _: [blas_threads()])) == {1}
    assert blas_threads() == 2
