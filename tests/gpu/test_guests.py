"""What other libraries' GPU arrays need of streams and memory."""

import weakref

import numpy as np
import pytest

import gpu_sip
from gpu_sip import blas
from tests.contract.test_dlpack import Producer

pytestmark = pytest.mark.gpu


def test_a_producer_is_told_the_stream_that_will_read_it(gpu):
    x, (current, of_handle) = Producer(gpu.put(np.ones(4))), (gpu.xp.cuda.Stream() for _ in "ab")
    with current:
        gpu_sip.exp(x)
        assert set(x.streams) == {current.ptr}
        x.streams.clear()
        blas.nrm2(blas.Handle(of_handle), 4, x, 1)
        assert set(x.streams) == {of_handle.ptr}
        assert gpu.xp.cuda.get_current_stream() is current


def test_its_memory_is_held_until_the_work_is_done(gpu):
    x = Producer(gpu.put(np.ones(4)))
    array = weakref.ref(x.array)
    gpu_sip.exp(x)
    del x
    assert array() is not None
    gpu.xp.cuda.Device().synchronize()
    gpu_sip.exp(Producer(gpu.put(np.ones(4))))
    assert array() is None
