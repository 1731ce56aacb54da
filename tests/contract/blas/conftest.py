import numpy as np
import pytest

from tests.contract.blas.cases import ROUTES


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(params=ROUTES)
def route(request):
    return ROUTES[request.param]
