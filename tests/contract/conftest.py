import pytest

from tests.reference import DTYPES


@pytest.fixture(params=DTYPES)
def dtype(request):
    return DTYPES[request.param]
