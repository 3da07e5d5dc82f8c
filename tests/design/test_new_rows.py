"""Every prediction compares its rows with the fitted ones."""

import numpy as np
import pandas as pd
import pytest

from pycare import CAR, CAT, AssumptionWarning, InputError, MissingDataWarning, sda, slm
from pycare.estimators import CARRegressor, CATClassifier
from tests.genomics import annotated, extra, genotypes
from tests.helpers import assert_close


def write_bed(path, counts, alleles):
    first, second = zip(*alleles, strict=True)
    properties = {"sid": list(counts.columns), "allele_1": first, "allele_2": second}
    extra("bed_reader").to_bed(path, counts.to_numpy(copy=True), properties)
    return path


@pytest.fixture
def genetic(tmp_path, rng):
    counts = genotypes(80, 4, gaps=0.05)
    y = counts.fillna(1) @ [1, -1, 1, 0] + rng.normal(size=80)
    path = write_bed(tmp_path / "fitted.bed", counts, ["AG", "CT", "GA", "TC"])
    return counts, CAR(y.to_numpy(), path, missing="mean").fit().select("top", k=4).refit()


def test_exchanged_alleles_give_the_same_predictions(genetic, tmp_path):
    counts, refit = genetic
    new = counts.assign(rs0=2 - counts.rs0, rs2=2 - counts.rs2).iloc[:, ::-1]
    path = write_bed(tmp_path / "new.bed", new, ["TC", "AG", "CT", "GA"])
    assert_close(refit.remove_data().predict(path), refit.fittedvalues)


def test_a_variant_with_one_allele_is_matched_by_that_one(genetic, tmp_path):
    counts, refit = genetic
    path = write_bed(tmp_path / "new.bed", counts[:3].assign(rs0=0.0), ["0A", "CT", "GA", "TC"])
    assert_close(refit.predict(path), refit.predict(counts[:3].assign(rs0=2.0)))


def test_other_alleles_are_refused(genetic, tmp_path):
    counts, refit = genetic
    path = write_bed(tmp_path / "new.bed", counts, ["AG", "GA", "GA", "TC"])
    with pytest.raises(InputError, match="'rs1' has other alleles.*G/A for C/T"):
        refit.predict(path)


@pytest.fixture
def cohorts(rng):
    labels = np.arange(140) % 2
    X = pd.DataFrame(rng.normal(7, 0.6, size=(140, 20))).add_prefix("gene")
    X.iloc[:, :10] += 0.6 * labels[:, None]
    return labels[:80], X[:80], X[80:]


@pytest.mark.parametrize("model", [CAR, CAT])
def test_columns_that_the_new_rows_lack_are_counted(cohorts, model):
    labels, X, new = cohorts
    refit = model(labels, X, missing="mean").fit().select("top", k=20).refit()
    refit.predict(new.mask(np.eye(60, 20) > 0))
    with pytest.warns(MissingDataWarning, match="no value in 3 of the model's 20 columns"):
        refit.predict(new.iloc[:, 3:].reindex(columns=X.columns))
    with pytest.warns(MissingDataWarning, match="1 of the 1 new rows lack up to 15 of"):
        refit.predict(new.iloc[:1, 15:].reindex(columns=X.columns))
    with pytest.raises(InputError, match="no value in any of the model's 20 columns"):
        refit.predict(new * np.nan)


PREDICTORS = {
    "CAR": lambda y, X: CAR(y, X).fit().select("top", k=10).refit().remove_data(),
    "CAT": lambda y, X: CAT(y, X).fit().select("top", k=10).refit().remove_data(),
    "slm": lambda y, X: slm(X, y, [[3, 1], range(12)], lambda_var=0),
    "sda": lambda y, X: sda(X, y),
    "CARRegressor": lambda y, X: CARRegressor("top", k=10).fit(X, y),
    "CATClassifier": lambda y, X: CATClassifier("top", k=10).fit(X, y),
}


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_cohort_on_another_scale_is_warned_of(cohorts, name):
    labels, X, new = cohorts
    model = PREDICTORS[name](labels, X)
    for alike in new, new[::2], new[1::2], new[:1]:
        model.predict(alike)
    for other in new + 1, new - 1, 2**new, 2 ** new[:1]:
        with pytest.warns(AssumptionWarning, match="outside the range of the fitted ones"):
            model.predict(other)


@pytest.mark.parametrize("model", [CAR, CAT])
def test_one_column_or_covariate_in_other_units_is_named(cohorts, model):
    labels, X, new = cohorts
    X, new = (each.assign(sex=1 + (each.index % 3 == 0)) for each in (X, new))
    options = {} if model is CAR else {"lambda_var": 0}
    refit = model(labels, X, covariates="gene19").fit(**options).select("top", k=20).refit()
    refit.predict(new[new.sex == 2])
    with pytest.warns(AssumptionWarning, match="values of 'sex' lie outside"):
        refit.predict(new.assign(sex=new.sex - 1))
    with pytest.warns(AssumptionWarning, match="'gene19'"):
        refit.predict(new.assign(gene19=12 * new.gene19))


def test_new_rows_and_their_covariates_are_matched_by_their_labels(cohorts):
    y, X, new = cohorts
    batch = pd.Series(pd.Categorical(np.arange(80) % 3), name="batch")
    refit = CAR(y, X, covariates=batch).fit().select("top", k=20).refit()
    cells = annotated(new.rename(index=str), np.array)
    own = batch[:60].set_axis(cells.obs_names)
    expected = refit.predict(cells, covariates=own)
    rows = [row[::-1] for _, row in new.iterrows()]
    assert_close(refit.predict(rows, covariates=own.to_numpy()), expected)
    with pytest.raises(InputError, match="not aligned"):
        refit.predict(cells, covariates=own[::-1])
    with pytest.raises(InputError, match="lack the column 'batch'"):
        refit.predict(cells, covariates=own.rename("run"))
