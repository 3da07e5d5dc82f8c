"""A segment is the fit of its rows, and no segment goes missing."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Poisson

from pycare import (
    CAR,
    AssumptionWarning,
    DataUnavailableError,
    InputError,
    MissingDataWarning,
    RelativeImportance,
    ResamplingWarning,
    side_by_side,
)
from pycare.cli import main
from tests.helpers import assert_close

REGIONS = ["East", "North", "South"]


@pytest.fixture
def d():
    rng, n = np.random.default_rng(1), 150
    d = pd.DataFrame(rng.normal(size=(n, 4)) + rng.normal(size=(n, 1)), columns=list("abcz"))
    d["region"], d["f"] = rng.choice(REGIONS, n), rng.choice(list("pqr"), n)
    d.loc[(d.region == "North") & (d.f == "p"), "f"] = "q"  # it lacks the reference level
    d["w"], d["shop"] = rng.uniform(0.5, 2, n), rng.integers(12, size=n)
    d["y"] = d.a + d.b * (d.region == "North") + d.shop / 5 + rng.normal(size=n)
    d["k"] = rng.poisson(np.exp(d.a / 3) * d.w)
    return d.set_axis(np.arange(n)[::-1] * 2)


def shares(formula, data, **options):
    return RelativeImportance.from_formula(formula, data, **options)


def poisson(d):
    fit = smf.glm("k ~ a + b + f", d, family=Poisson(), offset=np.log(d.w)).fit()
    return RelativeImportance.from_results(fit).fit(measure="nagelkerke")


def mixed(d):
    fit = smf.mixedlm("y ~ a + b", d, groups="shop").fit(method="powell")
    return RelativeImportance.from_results(fit).fit()


FITS = {
    "options": lambda d: shares(
        "y ~ a + b + c + f + z + offset(k)", d, weights="w", always="z", groups={"G": ["b", "f"]}
    ).fit(["lmg", "last"], normalize=True),
    "interaction": lambda d: shares("y ~ a * f + poly(b, 2)", d).fit(),
    "adjusted": lambda d: shares("y ~ a + b + f", d).fit(measure="adjusted"),
    "joint": lambda d: shares("cbind(y, z) ~ a + b", d).fit(),
    "sampled": lambda d: shares("y ~ a + b + c + z", d).fit(
        method="sampled", tolerance=0.004, rng=1
    ),
    "imputed": lambda d: RelativeImportance.from_imputations(
        [d, d.assign(a=d.c)], "y ~ a + b"
    ).fit(),
    "poisson": poisson,
    "mixed": mixed,
    "car": lambda d: CAR.from_formula("y ~ a + b + f", d, weights="w", covariates=["z"]).fit(),
    "diagonal": lambda d: CAR.from_formula("y ~ a + b", d).fit(lambda_=0.2, diagonal=True),
}


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_segment_is_the_fit_of_its_rows(d, fit):
    segments = fit(d).by("region")
    assert list(segments) == REGIONS
    for region, rows in d.groupby("region"):
        expected = fit(rows).importance
        assert_close(segments[region].importance.loc[expected.index], expected)
        assert segments[region].nobs == len(rows)


def test_a_transform_keeps_the_whole_samples_state(d):
    segments = shares("y ~ I(scale(a)^2) + b", d).fit().by("region")
    d["u"] = ((d.a - d.a.mean()) / d.a.std()) ** 2
    assert_close(
        segments["East"].importance, shares("y ~ u + b", d[d.region == "East"]).fit().importance
    )


def test_the_segmenting_column_is_no_term_and_no_covariate(d):
    segments = shares("y ~ a * region + b", d).fit().by("region")
    assert_close(segments.estimates, shares("y ~ a + b", d).fit().by("region").estimates)
    assert "constant within each segment: 'region'" in str(segments.summary())
    adjusted = CAR.from_formula("y ~ a + b", d, covariates=["region"]).fit().by("region")
    assert_close(adjusted.estimates, CAR(d.y, d[["a", "b"]]).fit().by(d.region).estimates)


def test_labels_are_thinned_with_the_rows_and_checked(d):
    d.loc[d.index[:7], "a"] = np.nan
    results = RelativeImportance(d.y, d[["a", "b"]], missing="drop").fit()
    expected = shares("y ~ a + b", d.dropna()).fit().by("region").estimates
    for labels in (d.region, d.region.tolist(), d.dropna().region.to_numpy()):
        assert_close(results.by(labels).estimates, expected)
    with pytest.raises(InputError, match="not aligned"):
        results.by(d.region.sort_index())


def test_rows_without_a_label_are_counted_and_a_factor_keeps_its_order(d):
    d["region"] = pd.Categorical(d.region.mask(np.arange(150) < 5), REGIONS[::-1])
    with pytest.warns(MissingDataWarning, match="5 of 150 rows have no label"):
        segments = shares("y ~ a + b", d).fit().by("region")
    assert (list(segments), segments.nobs) == (REGIONS[::-1], 145)


def test_a_segment_that_cannot_be_fitted_is_named(d):
    d["region"] = ["tiny"] * 3 + ["lost"] * 2 + ["flat"] * 10 + d.region.tolist()[15:]
    d.loc[d.region == "lost", "a"], d.loc[d.region == "flat", "b"] = np.nan, 1
    with pytest.warns(AssumptionWarning) as caught:
        segments = shares("y ~ a + b", d, missing="drop").fit().by("region")
    reasons = {"flat": "'b' is constant", "lost": "there are 0", "tiny": "need at least 4"}
    text, frame = (
        " ".join(str(segments.summary()).split()),
        segments.to_frame().set_index("segment"),
    )
    for (name, reason), warning in zip(reasons.items(), caught, strict=True):
        assert name in str(warning.message)
        assert reason in text
        assert frame.problem[name].str.contains(reason).all()
        with pytest.raises(InputError, match=reason):
            segments[name]
    legend = [each.get_text() for each in segments.plot().get_legend().get_texts()]
    assert "tiny (n = 3, not fitted)" in legend


def test_intervals_are_those_of_each_segments_bootstrap(d):
    boot = shares("y ~ a + b", d).fit().by("region").bootstrap(100, rng=1)
    frame, stream = (
        boot.to_frame(alpha=0.2).set_index(["segment", "term"]),
        np.random.default_rng(1),
    )
    for region, rows in d.groupby("region"):
        own = shares("y ~ a + b", rows).fit().bootstrap(100, rng=stream)
        limits = own.conf_int(0.2).loc["lmg"]
        assert_close(frame.loc[region].loc[limits.index, ["lower", "upper"]], limits)
        assert "({:.2f}, {:.2f})".format(*limits.loc["a"]) in str(boot.summary(alpha=0.2, digits=2))
    ax = boot.plot(alpha=0.2)
    assert_close([bar.get_width() for bar in ax.patches], frame.estimate)
    ends = [line[:, 0] for lines in ax.collections for line in lines.get_segments()]
    assert_close(ends, frame[["lower", "upper"]])


@pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")
def test_a_segment_that_cannot_be_resampled_keeps_its_estimates(d):
    segments = shares("y ~ a + b", d).fit().by("region")
    with pytest.warns(ResamplingWarning, match="'East' .no intervals"):
        boot = segments.bootstrap(50, rng=1, clusters=d.shop.mask(d.region == "East", 0))
    assert_close(boot.estimates, segments.estimates)
    assert boot["East"].bse.isna().all()
    assert (boot["North"].bse > 0).all(axis=None)


def test_a_negative_driver_is_marked_in_its_segment_alone(d):
    d["y"] += d.c * np.where(d.region == "South", -3, 3)
    segments = shares("y ~ c", d).fit().by("region")
    assert segments.summary().tables[1].cells[2] == ["", "", "", "negative"]
    ax = segments.plot()
    assert [bool(bar.get_hatch()) for bar in ax.patches] == [False, False, True]
    assert ax.get_legend().get_texts()[-1].get_text() == "negative coefficient"


def test_changed_data_are_refused(d):
    x = d[["a", "b"]].to_numpy().copy()
    fits = [model(d.y.to_numpy(), x).fit() for model in (CAR, RelativeImportance)]
    x[:, 0] = d.c
    for results in fits:
        with pytest.raises(DataUnavailableError):
            results.by(d.region)


def test_side_by_side_leaves_absent_terms_empty_and_refuses_a_mixture(d):
    one, two = shares("y ~ a", d).fit(), shares("y ~ a + b", d).fit()
    table = side_by_side({2023: one, 2024: two}).estimates
    assert table[2023].isna().to_dict() == {"a": False, "b": True}
    assert_close(table[2024], two.importance.lmg)
    for other in (CAR(d.y, d[["a"]]).fit(), shares("y ~ a", d).fit(normalize=True)):
        with pytest.raises(InputError, match="one kind"):
            side_by_side({"one": one, "other": other})


@pytest.mark.parametrize(("command", "model"), [("relimp", RelativeImportance), ("car", CAR)])
def test_the_command(d, tmp_path, capsys, command, model):
    d[["y", "a", "b", "region"]].to_csv(path := tmp_path / "d.csv", index=False)
    assert main([command, str(path), "--target=y", "--by=region", "--format=csv"]) == 0
    expected = model(d.y, d[["a", "b"]]).fit().by(d.region).to_frame()
    assert_close(pd.read_csv(io.StringIO(capsys.readouterr().out)).estimate, expected.estimate)


def test_whole_numbers_name_their_segments_alike_in_any_type(d):
    results, codes = shares("y ~ a + b", d).fit(), np.arange(len(d)) % 2
    assert str(results.by(codes * 1.0).summary()) == str(results.by(codes).summary())
    assert results.by(codes / 2).to_frame()["segment"].unique().tolist() == [0, 0.5]
