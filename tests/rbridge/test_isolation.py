"""The bridge neither heeds nor changes the state of the caller's R, from any thread."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import pycare
from pycare.rbridge import compare, from_r, to_r
from pycare.rbridge.session import robjects
from r_reference.harness import read_input

pytestmark = pytest.mark.filterwarnings("ignore::pycare.ResamplingWarning")

STATE = """list(
  RNGkind(), globalenv()$.Random.seed, options(), search(), ls(globalenv(), all.names = TRUE),
  sink.number(), grDevices::dev.list()
)"""


@pytest.fixture
def r(needs_r):
    needs_r("care", "crossval", "relaimpo", "fdrtool")
    r = robjects().r
    settings = r("options()")
    yield r
    r("base::rm(list = base::ls(all.names = TRUE))")
    r["options"](settings)
    r('RNGkind("default", "default", "default")')


@pytest.fixture
def analyses(X, y, z):
    d, seed = read_input("formulas"), pycare.RSeed(1)
    car = pycare.CAR.from_formula("post ~ log(a) + b + pre", d).fit()
    return [
        car,
        car.select("top", k=2).refit(),
        car.cross_validate([1, 2], repeats=1, rng=seed),
        pycare.fdrtool(z),
        pycare.calc_relimp("post ~ g * a + b", d),
        pycare.boot_relimp(y, X.iloc[:, :3], b=5, rng=seed),
    ]


@pytest.mark.parametrize(
    ("generator", "setting"),
    [
        (
            'RNGkind("Wichmann-Hill", "Box-Muller"); set.seed(3)',
            'options(contrasts = c("contr.sum", "contr.helmert"), na.action = "na.fail", OutDec = ",", warn = 2, digits = 3, scipen = -5)',
        ),
        (
            'suppressWarnings(RNGkind("Knuth-TAOCP", sample.kind = "Rounding")); rm(.Random.seed)',
            'for (name in c("cor", "cov", "var", "lm", "cov.wt", "predict", "sample", "solve", "quantile", "median", "optimize", "boot", "slm", "t", "terms", "model.matrix", "contr.treatment", "na.omit")) assign(name, function(...) stop("masked"))',
        ),
    ],
    ids=["options", "masks"],
)
def test_compare_is_apart_from_the_callers_settings(r, analyses, generator, setting):
    r(generator)
    r(setting)
    before = r(STATE)
    assert [compare(each).message for each in analyses] == [None] * len(analyses)
    assert r["identical"](before, r(STATE))[0]


def test_to_r_ignores_the_active_converter(r, analyses, swiss):
    from rpy2.robjects import numpy2ri, pandas2ri

    values, ro = [*analyses, swiss], robjects()
    expected = [to_r(each) for each in values]
    for converter in (
        ro.default_converter + numpy2ri.converter + pandas2ri.converter,
        ro.conversion.Converter("empty"),
    ):
        with converter.context():
            found = [to_r(each) for each in values]
        assert list(map(type, found)) == list(map(type, expected))
        assert all(r["identical"](*pair)[0] for pair in zip(found, expected, strict=True))


def test_threads_take_turns(r, analyses, swiss):
    def work(results):
        return compare(results).passed and from_r(to_r(swiss)).shape == swiss.shape

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, analyses[:4] * 2))
