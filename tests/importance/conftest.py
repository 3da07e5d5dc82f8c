import pytest

from r_reference.harness import read_input


@pytest.fixture
def d():
    return read_input("models")
