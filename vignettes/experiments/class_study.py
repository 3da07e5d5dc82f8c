"""The figures on batches, replicates and the rule "cv": python class_study.py PART.

Each part gives the outcomes of one run, and their means are printed.
"""

import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd

from pycare import CAR, CAT
from pycare.rbridge import from_r
from pycare.rbridge.session import evaluate


@cache
def expression_set(package: str, data: str, name: str, *traits: str) -> list[np.ndarray]:
    """The samples x probes of a Bioconductor data set, and the codes of some traits."""
    load = f'utils::data({data}, package = "{package}", envir = environment()); '
    codes = ", ".join(f"as.integer(factor(Biobase::pData({name})${each}))" for each in traits)
    parts = f"t(Biobase::exprs({name}))", f"cbind({codes})"
    X, coded = (np.asarray(from_r(evaluate(load + each, packages=[package]))) for each in parts)
    return [X, *coded.T]


def within(batch: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return pd.Series(labels).groupby(batch).transform(rng.permutation).to_numpy()


def bladder() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """bladderbatch (Dyrskjøt et al. 2004): 22,283 probes, three classes and five batches."""
    X, labels, batch = expression_set(
        "bladderbatch", "bladderdata", "bladderEset", "cancer", "batch"
    )
    return X, labels, batch


def batches(rng: np.random.Generator) -> pd.Series:
    """Whether select() keeps a probe, with the labels permuted within the batches."""
    X, labels, batch = bladder()
    permuted = within(batch, labels, rng)
    ways = {"ignored": None, "slope": batch, "factor": pd.Categorical(batch)}
    fits = {way: CAT(permuted, X, covariates=z).fit() for way, z in ways.items()}
    fits["factor, diagonal"] = CAT(permuted, X, covariates=ways["factor"]).fit(diagonal=True)
    return pd.Series({way: bool(fit.select().names) for way, fit in fits.items()})


def patients(rng: np.random.Generator, p: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three rows for each of 30 patients, whose labels mean nothing."""
    patient = np.repeat(np.arange(30), 3)
    return patient % 2, rng.normal(size=(30, p))[patient] + rng.normal(0, 0.5, (90, p)), patient


def replicates(rng: np.random.Generator) -> pd.Series:
    """The cross-validated error rate, whose truth is 0.5."""
    labels, X, patient = patients(rng, 2000)
    results = CAT(labels, X).fit()
    curves = {
        way: results.cross_validate([10, 100], repeats=1, rng=rng, clusters=given).to_frame()
        for way, given in {"rows": None, "clusters": patient}.items()
    }
    return pd.concat(curves)["error"]


def stable_noise(rng: np.random.Generator) -> pd.Series:
    """Whether stability() finds a column in noise."""
    (genes, tissue, batch), (labels, X, patient) = bladder(), patients(rng, 200)
    options = {"k": 5, "n_resamples": 20, "rng": rng}
    stable = {
        (model.__name__, way): model(labels, X).fit().stability(**options, clusters=given)
        for model in (CAR, CAT)
        for way, given in {"rows": None, "clusters": patient}.items()
    }
    some = genes[:, rng.choice(genes.shape[1], 200, replace=False)]
    adjusted = CAT(within(batch, tissue, rng), some, covariates=pd.Categorical(batch))
    stable["CAT", "batches"] = adjusted.fit().stability(**options)
    return pd.Series({way: bool(each.names) for way, each in stable.items()})


def tuned_size(rng: np.random.Generator) -> pd.Series:
    """BCR/ABL against NEG in ALL (Chiaretti et al. 2004), in outer folds that no rule has seen."""
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from pycare.estimators import CATClassifier

    X, kind = expression_set("ALL", "ALL", "ALL", "mol.biol")
    used = np.isin(kind, [2, 4])
    X, y = X[used], kind[used] == 2
    lasso = LogisticRegressionCV(l1_ratios=[1], solver="liblinear", scoring="accuracy")
    models = {rule: CATClassifier(rule) for rule in ("bh", "cv")}
    models["lasso"] = make_pipeline(StandardScaler(), lasso)
    folds, outcomes = StratifiedKFold(5, shuffle=True, random_state=rng.integers(1000)), {}
    for name, model in models.items():
        proba = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        wrong, sure = proba.argmax(axis=1) != y, proba.max(axis=1) > 0.99
        outcomes[name] = pd.DataFrame({"wrong": wrong, "sure": sure, "both": wrong & sure}).mean()
    return pd.concat(outcomes)


RUNS = {batches: 50, replicates: 40, stable_noise: 20, tuned_size: 2}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (part,) = (each for each in RUNS if each.__name__ == sys.argv[1])
    print(pd.DataFrame([part(np.random.default_rng(seed)) for seed in range(RUNS[part])]).mean())
