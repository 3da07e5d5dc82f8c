"""What the plain route, the formula and a fitted model have in common."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pycare import CAR
from pycare.design import data as reading
from pycare.design import frames
from pycare.design.data import design_from_data
from pycare.design.formula import design_from_formula
from pycare.importance.fitted import measure_of_fit


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(12, 3)), columns=["y", "a", "o"])
    return frame.assign(g=pd.Categorical([0, 1] * 6))


def test_the_users_table_is_converted_once(data, monkeypatch):
    seen, convert = [], frames.as_frame
    for module in (frames, reading):
        monkeypatch.setattr(module, "as_frame", lambda x: seen.append(x) or convert(x))
    design_from_data(data["y"], data[["a", "g"]], missing="drop")
    assert len(seen) == 1


def test_without_a_formula_an_ordered_factor_gets_dummies_and_labels_stay(data):
    X = pd.DataFrame({5: data["a"], 7: pd.Categorical([1, 2, 3] * 4, [3, 1, 2, 4], ordered=True)})
    design = design_from_data(data["y"], X)
    assert design.names.tolist() == [5, "7[T.1]", "7[T.2]"]
    np.testing.assert_array_equal(design.data.x.to_numpy()[:, 1:], [[1, 0], [0, 1], [0, 0]] * 4)


@pytest.mark.parametrize(
    "model", [lambda d: CAR(d["y"], d[["a", "g"]]), lambda d: CAR.from_formula("y ~ a + g", d)]
)
@pytest.mark.parametrize(("fitted", "new"), [(int, bool), (bool, int)])
def test_true_and_1_are_the_same_level(data, model, fitted, new):
    g = np.array([0, 1] * 6)
    results = model(data.assign(g=pd.Categorical(g.astype(fitted)))).fit(lambda_=0)
    fit = results.select("top", k=2).refit()
    np.testing.assert_allclose(fit.predict(data.assign(g=g.astype(new))), fit.fittedvalues)


def test_a_fit_keeps_its_offset_as_a_formula_does(data):
    counts = np.array([1, 2, 3] * 4)
    glm = sm.GLM(data["y"], sm.add_constant(data["a"]), offset=data["o"], freq_weights=counts)
    rows = data.loc[data.index.repeat(counts)]
    for design in (
        measure_of_fit(glm.fit()).design.get(),
        design_from_formula("y ~ a + offset(o)", rows),
    ):
        np.testing.assert_array_equal(design.data.offset, rows["o"])
        np.testing.assert_array_equal(design.data.y, rows["y"] - rows["o"])
