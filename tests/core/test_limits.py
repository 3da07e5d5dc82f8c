"""What cannot fit is refused at once, also under a cap on the process or its container."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pycare
from pycare import CAR, RC, LimitError, RelativeImportance
from pycare.core import limits


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("kind", "field"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_under_a_ulimit(kind, field):
    code = f"""
import resource, numpy as np, pycare
x = np.random.default_rng(1).normal(size=(5, 9000))
pycare.cor_shrink(x[:, :1000])
held = int(open("/proc/self/statm").read().split()[{field}]) * resource.getpagesize()
resource.setrlimit(resource.{kind}, (held + 500_000_000, resource.RLIM_INFINITY))
print(pycare.cor_shrink(x[:, :1000]).shape)
pycare.cor_shrink(x)"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "(1000, 1000)\n"
    assert "LimitError: a 9,000 x 9,000 matrix needs 2.59 GB" in run.stderr
    assert "ulimit leaves): use crossprod_powcor_shrink" in run.stderr


@pytest.mark.parametrize(
    ("entry", "own", "parent"),
    [
        ("0::/jobs/7", "jobs/7/memory.max", "jobs/memory.max"),
        ("4:memory:/docker/7", "memory/docker/7/unused", "memory/memory.limit_in_bytes"),
    ],
)
def test_under_a_containers_cap(tmp_path, monkeypatch, entry, own, parent):
    (tmp_path / own).parent.mkdir(parents=True)
    for name, text in {
        "cgroup": f"3:cpu:/\n{entry}\n",
        own: "max\n",
        parent: "300000000\n",
    }.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    with pytest.raises(
        LimitError, match=r"0.51 GB of memory, and the limit here is 0.30 GB \(the cont"
    ):
        pycare.cor_shrink(np.eye(5, 4000))


@pytest.mark.parametrize(
    ("shape", "request_of", "message"),
    [
        ((9, 2000), lambda x: pycare.MultiCAR(x, x).fit(), "the scores of 2,000 .* fewer resp"),
        ((9, 900), lambda x: pycare.MultiCAR(x, x).fit().pvalues, "the p-values of 900 columns"),
        ((150, 9000), lambda x: pycare.CAT(np.arange(150) % 50, x).fit(), "50 classes .* merge"),
        (
            (200_000, 4),
            lambda x: RelativeImportance(x[:, 0], x[:, 1:]).fit().bootstrap(2),
            "a bootstrap of 200,000 x 4 data .* a sample of the rows",
        ),
    ],
)
def test_tables_that_outgrow_the_data(monkeypatch, rng, shape, request_of, message):
    monkeypatch.setattr(limits, "_memory_limits", lambda: [(2e7, "the container's")])
    with pytest.raises(LimitError, match=message):
        request_of(rng.normal(size=shape) + rng.normal(size=(shape[0], 1)))


@pytest.mark.parametrize(
    "build",
    [
        lambda d: CAR(d["y"], d[["f"]]),
        lambda d: RelativeImportance(d["y"], d[["f"]]),
        lambda d: CAR.from_formula("y ~ f", d),
        lambda d: CAR(d["y"], d["y"] ** 2, covariates=d[["f"]]),
    ],
)
def test_a_factor_of_too_many_levels(build):
    rows = np.arange(120_000)
    with pytest.raises(LimitError, match="'f' has 60,000 levels, and the limit is 20,000: merge"):
        build(pd.DataFrame({"y": np.cos(rows), "f": pd.Categorical(rows // 2)}))


@pytest.mark.parametrize(
    "resample",
    [
        lambda y, X, n: RelativeImportance(y, X).fit().bootstrap(n),
        lambda y, X, n: CAR(y, X).fit().stability(2, n_resamples=n),
        lambda y, X, n: CAR(y, X).fit().cross_validate(repeats=n),
        lambda y, X, n: RC(y, X).fit().stability(n),
        lambda y, X, n: pycare.causal_criterion(*X.to_numpy().T[:3], n_resamples=n),
    ],
)
def test_an_absurd_number_of_resamples(y, X, resample):
    with pytest.raises(LimitError, match="1,000,000,000,000, and the limit is 10,000,000: a few"):
        resample(y, X, 10**12)
