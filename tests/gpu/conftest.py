import pytest

from tests.places import Gpu


@pytest.fixture
def gpu():
    return Gpu()
