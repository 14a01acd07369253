"""Tensors on GPUs, from Python. tests/c/storage/devices has the full conformance suite."""

import numpy as np
import pytest
from package import ingot
from support import weights


@pytest.fixture(params=["cuda:0", "vulkan:0"])
def gpu(request):
    if request.param not in [device.name for device in ingot.devices()]:
        pytest.skip(f"there is no {request.param}")
    return request.param


@pytest.mark.parametrize("name", ["F16", "BF16", "Q8_0", "Q4_0", "Q4_K", "Q6_K"])
def test_upload_then_decode(gpu, name):
    stored = ingot.quantize(weights(6, 512), name)
    uploaded = stored.to(device=gpu)
    assert (uploaded.device, uploaded.dtype.name, uploaded.tobytes()) == (gpu, name, stored.tobytes())
    decoded = uploaded[1:5].to(dtype="F32")
    assert decoded.device == gpu
    assert decoded.to(device="cpu").numpy().tobytes() == stored[1:5].numpy("float32").tobytes()


def test_a_type_with_no_decoder_is_refused(gpu):
    with pytest.raises(ingot.Error, match="no decoder from I32 to F32"):
        ingot.tensor(np.arange(4, dtype=np.int32)).to(device=gpu).to(dtype="F32")


@pytest.mark.parametrize(("name", "words"), [("metal", "no metal backend"), ("vulkan:99", "vulkan")])
def test_an_absent_device_is_refused(name, words):
    with pytest.raises(ingot.errors.DeviceError, match=words):
        ingot.tensor(weights(4)).to(device=name)
