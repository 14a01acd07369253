"""Lending CUDA memory to PyTorch. scripts/check-gpu sets INGOT_NEED_CUDA, so that this cannot be skipped."""

import os

import pytest
from package import ingot
from support import weights

has_cuda = any(device.backend == "cuda" for device in ingot.devices())
pytestmark = pytest.mark.skipif(not has_cuda and "INGOT_NEED_CUDA" not in os.environ, reason="there is no CUDA device")


def test_pytorch_takes_a_decoded_tensor_without_a_copy():
    import torch

    stored = ingot.quantize(weights(8, 256), "Q4_K")
    decoded = stored.to(device="cuda:0").to(dtype="F32")
    whole, rows = torch.from_dlpack(decoded), torch.from_dlpack(decoded[2:])
    assert whole.device == torch.device("cuda:0")
    assert rows.data_ptr() == whole[2:].data_ptr()
    assert torch.cuda.memory_allocated(0) == 0
    del decoded
    assert whole.cpu().numpy().tobytes() == stored.numpy("float32").tobytes()
