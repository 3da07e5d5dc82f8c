"""GLMs, against statsmodels refitted on every subset."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.genmod.families import (
    Binomial,
    Gamma,
    Gaussian,
    InverseGaussian,
    NegativeBinomial,
    Poisson,
    Tweedie,
    links,
)

from pycare import (
    AssumptionWarning,
    DataUnavailableError,
    InputError,
    LimitError,
    RelativeImportance,
    ResamplingWarning,
    calc_relimp,
)
from pycare.importance import newton, refitted
from pycare.resampling.schemes import RowBootstrap
from r_reference.independent import shapley
from tests.helpers import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")
TERMS = ["a", "b", "f"]
F = "event ~ a + b + f"


def shares(fit, **options):
    return RelativeImportance.from_results(fit).fit(**options).importance["lmg"]


def refitter(response, d, family, **options):
    def refit(terms):
        formula = f"{response} ~ {' + '.join(['1', *terms])}"
        return smf.glm(formula, d, family=family, **options).fit(tol=1e-13, maxiter=500)

    return refit


def assert_shares(ours, value, terms=TERMS, after=None):
    assert_close(ours[terms], list(shapley(value, terms, after).values()), 1e-8)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        *(("event", Binomial(link())) for link in (links.Logit, links.Probit, links.CLogLog, links.LogLog, links.Cauchy)),
        *(("I(0.2 + hits / n / 3)", Binomial(link())) for link in (links.Log, links.Identity)),
        ("visits", Poisson()),
        ("I(visits + 2)", Poisson(links.Sqrt())),
        ("visits", NegativeBinomial(alpha=0.4)),
        ("visits", Tweedie(var_power=1.4)),
        *(("cost", Gamma(link, check_link=False)) for link in (links.InversePower(), links.Log(), links.Power(0.3))),
        ("I(cost + 3)", InverseGaussian()),
        ("cost", InverseGaussian(links.Log())),
        ("I(cost - 1)", Gaussian(links.Log())),
    ],
)  # fmt: skip
def test_the_deviance_of_every_family_and_link(d, response, family):
    options = {"family": family, "var_weights": d.time.to_numpy(), "offset": d.c.to_numpy() / 2000}
    full = refitter(response, d, **options)(["a", "f"])
    names, model = full.params.index, full.model

    def deviance(terms):
        columns = names.str.startswith(("Intercept", *terms))
        return sm.GLM(model.endog, model.exog[:, columns], **options).fit(tol=1e-13).deviance

    null = deviance([])
    assert_shares(shares(full, measure="deviance"), lambda t: -deviance(t) / null, ["a", "f"])


@pytest.mark.parametrize("family", [Poisson(), NegativeBinomial(alpha=0.4)])
def test_the_likelihood_has_its_constants_and_the_null_its_exposure(d, family):
    refit = refitter("visits", d, family, exposure=d.time, offset=d.c / 5, freq_weights=d.n)
    null = refit([]).llf
    assert_shares(shares(refit(TERMS)), lambda terms: -refit(terms).llf / null)


def test_interactions_groups_and_always(d):
    refit = refitter("event", d, Binomial())
    fit, null = refit(["a", "f", "a:f", "b", "time", "c"]), refit([]).llf
    model = RelativeImportance.from_results(fit, always="c", groups={"b + time": ["b", "time"]})
    results, terms = model.fit(), ["a", "f", "a:f", "b + time"]
    after = {"a:f": ["a", "f"]}
    assert_shares(results.importance["lmg"], lambda t: -refit(["c", *t]).llf / null, terms, after)
    assert results.rsquared == pytest.approx(1 - fit.llf / null)
    assert results.rsquared_decomposed == pytest.approx((refit(["c"]).llf - fit.llf) / null)


def test_the_units_and_the_batches_do_not_matter(d, monkeypatch):
    expected = shares(smf.logit(F, d).fit(disp=0))
    monkeypatch.setattr(newton, "_MAX_PRODUCTS", 0)
    monkeypatch.setattr(newton, "_BATCH_CELLS", 240)
    monkeypatch.setattr(refitted, "_SUBSETS_AT_ONCE", 3)
    moved = d.assign(a=d.a + 1e5, b=d.b * 1e-4)
    assert_close(shares(smf.glm(F, moved, family=Binomial()).fit()), expected, 1e-9)


@pytest.mark.parametrize("model", [smf.logit, smf.probit])
def test_a_discrete_model_keeps_its_offset_and_its_rows(d, model):
    d.loc[5, "a"] = np.nan
    family = Binomial(links.Logit() if model is smf.logit else links.Probit())
    expected = shares(smf.glm(F, d.dropna(), family=family, offset=d.c.drop(5) / 3).fit())
    assert_close(shares(model(F, d, offset=d.c / 3).fit(disp=0)), expected)


@pytest.mark.parametrize("link", [links.Logit, links.Probit, links.CLogLog])
def test_separation_is_reported_and_its_limit_is_used(d, link):
    d["rare"] = (d.event == 1) & (d.index < 12)
    fit = smf.glm("event ~ a + rare", d, family=Binomial(link())).fit()
    with pytest.warns(
        AssumptionWarning, match="2 of the 4 submodels, such as the submodel of 'rare':"
    ):
        results = RelativeImportance.from_results(fit).fit()
    rest = smf.glm("event ~ a", d[~d.rare], family=Binomial(link())).fit(tol=1e-13)
    assert results.rsquared == pytest.approx(1 - rest.llf / fit.llnull, abs=1e-8)
    assert "separation" in str(results.summary())
    with pytest.warns(ResamplingWarning, match="5 of 5 resamples have a submodel with separation"):
        results.bootstrap(5, rng=1)


def test_a_level_without_counts_is_separation_and_an_outlier_is_not(d):
    with pytest.warns(AssumptionWarning, match="separation"):
        shares(smf.glm("I(visits * (f != 'hi')) ~ a + f", d, family=Poisson()).fit())
    d.loc[d.event.idxmax(), "a"] = 1e5
    assert shares(smf.glm(F, d, family=Binomial()).fit(maxiter=300))["a"] > 0.1


def test_complete_separation_gives_one(d):
    fit = smf.glm("I(1 * (a > 0)) ~ a + b + c", d, family=Binomial()).fit()
    for measure in ("mcfadden", "nagelkerke", "estrella"):
        with pytest.warns(AssumptionWarning, match="separation"):
            assert shares(fit, measure=measure).sum() == pytest.approx(1, abs=1e-8)


def test_a_submodel_that_does_not_converge_is_named_or_costs_its_resample(rng):
    x = np.linspace(0, 1, 40)
    z = np.maximum(x - 0.6, 0) + 0.01 * rng.random(40)
    data = pd.DataFrame({"x": x, "z": z, "y": 0.03 + 2 * z})
    data.loc[[0, 20], "y"] = 0  # the best line in x alone would start below 0
    fit = smf.glm("y ~ x + z", data, family=Binomial(links.Identity())).fit()
    with pytest.raises(InputError, match="submodel of 'x' did not converge"):
        shares(fit)
    data.loc[0, "y"] = 0.03
    data.loc[1, "y"] = 0  # so that it fails only in resamples without the first row
    results = RelativeImportance.from_results(
        smf.glm("y ~ x + z", data, family=Binomial(links.Identity())).fit()
    ).fit()
    with pytest.warns(ResamplingWarning, match="dropped"):
        boot = results.bootstrap(20, rng=1)
    assert np.isfinite(boot.conf_int(0.5)).all(axis=None)


@pytest.mark.parametrize("options", [{}, {"method": "sampled", "tolerance": 0.1, "rng": 1}])
def test_a_resample_is_the_fit_of_its_rows(d, options):
    def results(rows):
        fit = smf.poisson("visits ~ a + b + f", rows, exposure=rows.time).fit(disp=0)
        return RelativeImportance.from_results(fit).fit(measure="nagelkerke", **options)

    (counts,) = RowBootstrap(len(d)).counts(np.random.default_rng(3), 2, 2)
    expected = [results(d.loc[d.index.repeat(row)]).importance["lmg"] for row in counts]
    boot = results(d).bootstrap(2, rng=3)
    assert_close(boot.bse["lmg"], np.std(expected, axis=0, ddof=1), 1e-7)


def test_frequencies_are_repeated_rows_in_a_bootstrap_too(d):
    rows = d.loc[d.index.repeat(d.n)]
    fits = smf.glm(F, d, family=Binomial(), freq_weights=d.n), smf.glm(F, rows, family=Binomial())
    boots = (RelativeImportance.from_results(f.fit()).fit().bootstrap(5, rng=1) for f in fits)
    assert_close(*(boot.bse for boot in boots))


def test_many_terms_are_refused_at_once_or_sampled(rng, monkeypatch):
    X = rng.normal(size=(150, 21))
    fit = sm.Logit(1 * (X[:, 0] + 2 * rng.normal(size=150) > 0), sm.add_constant(X)).fit(disp=0)
    model = RelativeImportance.from_results(fit)
    with pytest.raises(LimitError, match='20 terms: use fit.method="sampled"'):
        model.fit()
    first = model.fit("first").importance["first"]
    assert first["x1"] == pytest.approx(
        sm.Logit(fit.model.endog, fit.model.exog[:, :2]).fit(disp=0).prsquared
    )
    monkeypatch.setattr("pycare.games.shapley._MIN_BLOCKS", 2)
    sampled = model.fit(method="sampled", tolerance=0.05, rng=1).importance["lmg"]
    assert (sampled.idxmax(), sampled.sum()) == ("x1", pytest.approx(fit.prsquared))


def test_results_name_their_measure_and_outlive_their_data(d):
    results = RelativeImportance.from_results(smf.logit(F, d).fit(disp=0)).fit(measure="cox_snell")
    small = pickle.loads(pickle.dumps(results.remove_data()))
    assert "Cox-Snell R-squared" in str(small.summary())
    assert "binomial, logit link" in str(small.summary())
    assert "Cox-Snell R²" in small.plot().get_title("left")
    with pytest.raises(DataUnavailableError):
        small.bootstrap()


def changed_afterwards(d):
    fit = smf.logit(F, d).fit(disp=0)
    fit.model.endog = fit.model.endog[::-1]
    return fit


class Logit(links.Logit):
    """A user's own, under a familiar name."""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda d: smf.logit("event ~ a + b - 1", d).fit(), "intercept"),
        (lambda d: smf.logit(F, d).fit(maxiter=1), "converge"),
        (lambda d: smf.logit(F, d).fit_regularized(alpha=1), "L1Binary"),
        (lambda d: smf.logit(F, d).fit_constrained("a = b"), "constrained"),
        (lambda d: smf.logit(F, d, freq_weights=d.n).fit(), "ignores freq_weights"),
        (lambda d: smf.poisson(F, d).fit_regularized(alpha=1), "L1Poisson"),
        (lambda d: smf.poisson(F, d).fit_constrained("a = b"), "constrained"),
        (lambda d: smf.glm(F, d, family=Binomial()).fit_constrained("a = b"), "fit_constrained"),
        (lambda d: smf.glm(F, d, family=Binomial()).fit_regularized(alpha=0.1), "Regularized"),
        (lambda d: smf.glm(F, d, family=Binomial(Logit())).fit(), "link Logit"),
        (lambda d: smf.glm("event ~ a + I(2 * a)", d, family=Binomial()).fit(), "collinear"),
        (lambda d: smf.negativebinomial("visits ~ a", d, loglike_method="nb1").fit(), "not nb1"),
        (lambda d: smf.mnlogit("n ~ a + b", d).fit(), "MNLogit"),
        (changed_afterwards, "changed afterwards"),
    ],
)
def test_other_fits_are_refused_by_name(d, fit, message):
    fitted = fit(d)
    with pytest.raises(InputError, match=message):
        RelativeImportance.from_results(fitted)


def test_a_negative_binomial_fit_keeps_its_dispersion_in_every_submodel(d):
    formula, options = "visits ~ a + b + f", {"exposure": d.n}
    fit = smf.negativebinomial(formula, d, **options).fit(maxiter=200, disp=False)
    family = NegativeBinomial(alpha=fit.params["alpha"])
    assert_close(shares(fit), shares(smf.glm(formula, d, family=family, **options).fit()), 1e-7)


def test_what_has_no_meaning_is_refused_by_name(d):
    fit = smf.glm("visits ~ a + b", d, family=Poisson()).fit()
    model, quasi = map(RelativeImportance.from_results, (fit, fit.model.fit(scale="X2")))
    refused = {
        "no metric 'pmvd'": lambda: model.fit("pmvd"),
        "no measure 'adjusted'": lambda: model.fit(measure="adjusted"),
        "fixed dispersion": lambda: quasi.fit(measure="mcfadden"),
        "fixed=True": lambda: model.fit().bootstrap(fixed=True),
        "needs least squares": lambda: model.fit().average_coefficients,
        "from_results": lambda: calc_relimp(fit),
    }
    for message, attempt in refused.items():
        with pytest.raises(InputError, match=message):
            attempt()
    assert_close(quasi.fit().importance, model.fit(measure="deviance").importance)


def test_dominance_needs_no_refit_and_ties_terms_that_mirror_each_other(d):
    mirrored = pd.concat([d, d.rename(columns={"a": "c", "c": "a"})], ignore_index=True)
    fit = smf.probit("event ~ a + c + b", mirrored).fit(disp=0)
    results = RelativeImportance.from_results(fit).fit().remove_data()
    assert results.dominance().to_frame().loc[("a", "c"), "level"] == "none"
    assert results.signs.tolist() == np.sign(fit.params.iloc[1:]).tolist()


def test_a_refusal_offers_only_what_a_glm_has(d):
    model = RelativeImportance.from_results(smf.logit(F, d).fit(disp=0))
    with pytest.raises(InputError, match=r"you can use 'lmg', 'last', 'first'$"):
        model.fit("car")
    with pytest.raises(InputError, match="needs least squares"):
        _ = model.fit("first").average_coefficients


def test_rows_that_are_repeated_for_their_frequencies_keep_their_trials(d, rng):
    trials = rng.integers(1, 30, len(d))
    d = d.assign(yes=rng.binomial(trials, 1 / (1 + np.exp(-d.a - d.b))))
    d, formula = d.assign(no=trials - d.yes), "yes + no ~ a + b"
    fit = smf.glm(formula, d, family=Binomial(), freq_weights=d.n).fit()
    written_out = smf.glm(formula, d.loc[d.index.repeat(d.n)], family=Binomial()).fit()
    assert_close(*(shares(each) for each in (fit, written_out)), 1e-7)
