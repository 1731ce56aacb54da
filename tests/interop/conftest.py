import pytest
import torch


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    """CUDA tensors need real hardware, and a PyTorch built for it."""
    torch.manual_seed(0)
    with torch.device(request.param):
        yield request.param
