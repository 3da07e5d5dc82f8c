import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from pycare import InputError, RSeed, datasets
from tests.helpers import assert_close


def test_the_diabetes_data_are_scikit_learns():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert_close(datasets.load_diabetes(), np.column_stack([y, X]), 1e-15)


@pytest.mark.parametrize(
    ("make", "ratio"), [(datasets.make_setup1, 2.36), (datasets.make_setup2, 3.22)]
)
def test_the_slides_set_ups(make, ratio):
    simulation = make(40_000, rng=1)
    X = simulation.data
    y = X.pop("y")
    assert round(simulation.model_error(0 * simulation.coefficients), 2) == ratio
    assert_close(X.cov(), simulation.correlations, 0.03)
    assert (y - X @ simulation.coefficients).std() == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize(("link", "transform"), [("linear", np.asarray), ("sigmoid", np.tanh)])
def test_a_network_follows_its_edges(link, transform):
    network = datasets.make_network(4000, 80, exponent=2.2, link=link, rng=RSeed(1))
    noise = network.data.copy()
    for parent, child, coefficient in network.edges.itertuples(index=False):
        noise[child] -= coefficient * transform(network.data[parent])
    assert_close(noise.cov(), np.eye(80), 0.09)
    assert network.edges["coefficient"].abs().between(0.5, 0.8).all()
    assert min(len(network.children(node)) for node in network.targets) >= 2


def test_degrees_follow_the_power_law():
    edges = datasets.make_network(2, 20_000, exponent=3, rng=1).edges
    counts = edges[["parent", "child"]].stack().value_counts().value_counts()
    assert counts[1] / counts[2] == pytest.approx(8, rel=0.1)


def test_lu2004_from_a_path(tmp_path):
    path = tmp_path / "lu.csv"
    path.write_text('"","g1","y"\n"s1",0.5,26\n"s2",0.7,90\n')
    assert datasets.load_lu2004(path).to_dict("split") == {
        "index": ["s1", "s2"],
        "columns": ["y", "g1"],
        "data": [[26, 0.5], [90, 0.7]],
    }
    path.write_text("age,g1\n26,0.5\n")
    with pytest.raises(InputError, match="no column 'y'"):
        datasets.load_lu2004(path)
