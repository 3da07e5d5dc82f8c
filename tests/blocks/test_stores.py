"""Every container gives what the same numbers give as a frame, and is never made dense."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

from pycare import CAR, DataUnavailableError, InputError, MultiCAR
from pycare.blocks.matrix import Matrix
from pycare.blocks.stores import Bed
from tests.genomics import annotated, extra, genotypes, write_bed

pytestmark = pytest.mark.filterwarnings("ignore::pycare.FdrWarning")


def reopened(data, folder):
    data.write_h5ad(folder / "x.h5ad")
    return extra("anndata").read_h5ad(folder / "x.h5ad", backed="r")


def backed(frame, folder, store):
    return reopened(annotated(frame, store), folder)


def with_raw(frame):
    data = annotated(frame.iloc[:, :3] * 7, np.asarray)
    data.raw = annotated(frame, sparse.csr_matrix)
    return data


def view(frame, make):
    """The frame, as some rows and columns of a larger AnnData in another order."""
    larger = pd.concat([frame, frame.head(3).rename(index="no{}".format)]).assign(other=1.0)
    return make(larger.iloc[::-1, ::-1])[frame.index, frame.columns]


CONTAINERS = {
    "csr": lambda x, _: sparse.csr_matrix(x),
    "csc": lambda x, _: sparse.csc_array(x),
    "anndata": lambda x, _: annotated(x, np.asarray),
    "anndata csr": lambda x, _: annotated(x, sparse.csr_matrix),
    "anndata view": lambda x, _: view(x, lambda x: annotated(x, np.asarray)),
    "backed": lambda x, folder: backed(x, folder, np.asarray),
    "backed csr": lambda x, folder: backed(x, folder, sparse.csr_matrix),
    "backed csc": lambda x, folder: backed(x, folder, sparse.csc_matrix),
    "backed view": lambda x, folder: view(x, lambda x: backed(x, folder, sparse.csr_matrix)),
    "raw": lambda x, _: with_raw(x).raw,
    "backed raw": lambda x, folder: reopened(with_raw(x), folder).raw,
    "bed path": lambda x, folder: str(write_bed(x, folder)),
    "open_bed": lambda x, folder: extra("bed_reader").open_bed(write_bed(x, folder)),
}


def study(y, X, Z):
    options = {"covariates": Z, "missing": "mean"}
    results = pickle.loads(pickle.dumps(CAR(y, X, **options).fit(lambda_=0.5)))
    fit = results.select("top", k=4).refit().remove_data()
    many = MultiCAR(np.column_stack([y, Z[:, 0] ** 2]), X, **options).fit(lambda_=0.5)
    validation = results.cross_validate([3], folds=2, repeats=1, rng=1)
    small = results.remove_data()
    assert len(pickle.dumps(small)) < 200 * len(small) + 100 * len(y) + 20_000
    predicted = fit.predict(X, covariates=Z)
    return results.scores, small.pvalues, predicted, validation.to_frame()["mse"], many.scores


@pytest.fixture(scope="module", params=[(60, 1800), (2600, 40)], ids=["wide", "tall"])
def problem(request):
    rng = np.random.default_rng(1)
    X = genotypes(*request.param, gaps=0.02)
    y, Z = X.iloc[:, 5].fillna(0).to_numpy() + rng.normal(size=len(X)), rng.normal(size=(len(X), 2))
    y[3] = np.nan
    return y, X, Z, study(y, X.fillna(X.drop(X.index[3]).mean()), Z)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_container_serves_a_whole_study(kind, problem, tmp_path):
    y, X, Z, expected = problem
    found = study(y, CONTAINERS[kind](X, tmp_path), Z)
    for ours, theirs in zip(found[:4], expected, strict=False):
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-11)
    assert_allclose(found[4].iloc[:, 0], expected[0], atol=1e-11)
    if kind not in ("csr", "csc"):
        assert list(found[0].index) == list(X.columns)
        assert list(found[2].index) == list(X.index)


@pytest.mark.parametrize("family", ["matrix", "array"])
@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_sparse_format(form, family):
    X = genotypes(30, 8).to_numpy(np.int64)
    y, stored = X[:, 0] + np.arange(30) % 3, getattr(sparse, f"{form}_{family}")(X)
    ours, dense = CAR(y, stored).fit(), CAR(y, X).fit()
    assert_allclose(ours.scores, dense.scores)
    fit = ours.select("top", k=2).refit()
    assert_allclose(fit.predict(stored), fit.predict(X))


@pytest.mark.parametrize("kind", ["csr", "anndata view", "backed", "backed csr", "bed path"])
def test_no_dense_copy_is_made(kind, tmp_path):
    X = genotypes(200, 15_000, gaps=0.01, frequency=0.05)
    y, stored = np.random.default_rng(1).normal(size=200), CONTAINERS[kind](X, tmp_path)
    CAR(y, X.iloc[:, :300], missing="mean").fit(lambda_=0.5).to_frame()  # imports
    tracemalloc.start()
    with threadpool_limits(1, "blas"):  # each further thread holds a block of its own
        assert CAR(y, stored, missing="mean").fit(lambda_=0.5).pvalues.notna().all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.45 * 8 * X.size


def test_a_change_to_a_sparse_matrix_is_noticed():
    X = sparse.csr_array(genotypes(20, 60))
    results = CAR(np.arange(20), X).fit(lambda_=0.5)
    X.data[0] += 1
    with pytest.raises(DataUnavailableError, match="X has changed"):
        results.to_frame()


def test_new_containers_are_matched_by_name_and_labelled_rows_must_line_up():
    X = genotypes(30, 6)
    y, data = X["rs2"] + np.arange(30) % 3, annotated(X, sparse.csr_matrix)
    fit = CAR(y, data).fit().select("top", k=2).refit()
    assert_allclose(fit.predict(data[:, ::-1]), fit.predict(X))
    with pytest.raises(InputError, match="lack the column 'rs2'"):
        fit.predict(data[:, 3:])
    with pytest.raises(InputError, match="not aligned"):
        CAR(y[::-1], data)


def test_variants_without_an_id_are_named_by_their_place(tmp_path):
    X = genotypes(30, 3).set_axis([".", "rs1", "."], axis=1)
    results = CAR(np.arange(30), write_bed(X, tmp_path)).fit(lambda_=0)
    assert list(results.scores.index) == ["1:100:A1:A2", "rs1", "10:300:A1:A2"]


def test_damaged_files_are_named(tmp_path):
    path = write_bed(genotypes(30, 9), tmp_path)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match="cannot be read as a PLINK file"):
        CAR(np.arange(30), path)
    path.with_suffix(".fam").unlink()
    with pytest.raises(InputError, match="no file .*fam"):
        CAR(np.arange(30), path)
    extra("anndata")
    with pytest.raises(InputError, match="no AnnData file"):
        CAR(np.arange(30), path.rename(tmp_path / "x.h5ad"))


@pytest.mark.parametrize("count_a1", [True, False])
def test_a_bed_can_count_the_other_allele(tmp_path, count_a1):
    X = genotypes(30, 4, gaps=0.2)
    reader = extra("bed_reader").open_bed(write_bed(X, tmp_path), count_A1=count_a1)
    store = Bed.of(reader).counting_other(np.array([0, 1])).counting_other(np.array([1, 3]))
    counts_a1 = np.array([False, True, True, False]) == count_a1
    assert list(store.alleles["counted"]) == list(np.where(counts_a1, "A1", "A2"))
    assert list(store.alleles["other"]) == list(np.where(counts_a1, "A2", "A1"))
    expected, some = np.where(counts_a1, X, 2 - X), np.array([3, 1])
    assert_allclose(Matrix(store).read(), expected)
    assert_allclose(Matrix(store).take(columns=some).read(), expected[:, some])


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
def test_a_backed_anndata_is_read_through_its_handle(tmp_path, monkeypatch, store):
    X, y = genotypes(30, 6), np.arange(30)
    monkeypatch.chdir(tmp_path)
    data = backed(X, Path(), store)
    Path("other").mkdir()
    monkeypatch.chdir("other")
    annotated(X[::-1], store).write_h5ad("x.h5ad")
    assert_allclose(CAR(y, data).fit().scores, CAR(y, X).fit().scores)
    Path("x.h5ad").replace(tmp_path / "x.h5ad")
    assert_allclose(CAR(y, data).fit().scores, CAR(y, X).fit().scores)


def test_a_closed_file_is_opened_again_unless_it_has_changed(tmp_path):
    X, y = genotypes(30, 6), np.arange(30)
    data = backed(X, tmp_path, sparse.csr_matrix)
    model = CAR(y, data)
    data.file.close()
    assert_allclose(model.fit().scores, CAR(y, X).fit().scores)
    annotated(X[:20], sparse.csr_matrix).write_h5ad(tmp_path / "x.h5ad")
    with pytest.raises(DataUnavailableError, match="'x.h5ad' has changed"):
        model.fit(lambda_=0.5)
