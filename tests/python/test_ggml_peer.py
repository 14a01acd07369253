"""Block formats against a running ggml. INGOT_PEER names the conda prefix that has llama.cpp."""

import codec_errors
import ggml
import numpy as np
import pytest
from codec_errors import ALWAYS_SEARCHED, SEARCHED
from codec_library import Overflow, decode, encode
from support import needs_peer

pytestmark = [needs_peer, pytest.mark.loads_library]

ROWS = 96


def peer_that(ability, name):
    """Q2_0 is newer than the reference build."""
    return next((peer for peer in ggml.builds() if ability(peer, name)), None) or pytest.skip(f"ggml lacks {name}")


def varied_weights(lowest_exponent, highest_exponent):
    """Rows of many magnitudes. Some are coarse, so that values tie; some have one sign, or many zeros."""
    values = codec_errors.heavy_tailed(ROWS) * 50
    values[1::4] = np.round(values[1::4] * 4) / 4
    values[2::8] = np.abs(values[2::8])
    values[5::8] = np.where(values[5::8] < 0, 0 * values[5::8], values[5::8])
    return values * 2.0 ** np.linspace(lowest_exponent, highest_exponent, ROWS).round().astype(np.float32)[:, None]


@pytest.mark.parametrize("name", [name for name in ggml.BLOCK_FORMATS if name != "Q8_1"])  # ggml cannot read Q8_1.
@pytest.mark.parametrize("weighted", [False, True])
def test_ggml_accepts_our_blocks_and_reads_our_values(name, weighted):
    peer, values = peer_that(ggml.Ggml.decodes, name), varied_weights(-40, 40)
    stored = encode(
        name, values, codec_errors.log_normal_importance() if weighted else None, overflow=Overflow.SATURATE
    )
    assert peer.accepts(name, stored)
    assert peer.decode(name, stored, values.shape).tobytes() == decode(name, stored, values.shape).tobytes()


@pytest.mark.parametrize("name", [name for name in ggml.BLOCK_FORMATS if name not in ALWAYS_SEARCHED])
def test_exact_rules_give_ggmls_bytes(name):
    values = varied_weights(-30, {"MXFP4": 100, "Q8_K": 100, "NVFP4": 14}.get(name, 9))
    np.testing.assert_array_equal(encode(name, values), peer_that(ggml.Ggml.encodes, name).encode(name, values))


def test_mxfp4_scales_just_below_each_power_of_two():
    tops = (np.arange(4, 256, dtype=np.uint32)[:, None] << 23) - np.arange(1, 65, dtype=np.uint32)
    values = tops.view(np.float32).reshape(-1, 1) * np.linspace(-1, 1, 32, dtype=np.float32)
    np.testing.assert_array_equal(encode("MXFP4", values), ggml.reference().encode("MXFP4", values))


def test_nvfp4_codes_beside_each_boundary():
    scales = np.ldexp(np.arange(8, 16, dtype=np.float32), np.arange(-13, 6)[:, None]).reshape(-1, 1)
    boundaries = scales * np.array([6, 0.25, -0.75, 1.25, -1.75, 2.5, -3.5, 5] * 2, np.float32)
    values = np.concatenate([(boundaries.view(np.int32) + step).view(np.float32) for step in (-1, 0, 1)]).reshape(
        -1, 64
    )
    np.testing.assert_array_equal(encode("NVFP4", values), ggml.reference().encode("NVFP4", values))


@pytest.mark.parametrize(
    ("name", "weighted"), [(name, weighted) for name in SEARCHED for weighted in codec_errors.comparable_cases(name)]
)
@pytest.mark.parametrize("weights", [codec_errors.gaussian, codec_errors.heavy_tailed])
def test_searches_err_no_more_than_ggml(name, weighted, weights):
    values, importance = weights(ROWS), codec_errors.log_normal_importance() if weighted else None
    ours = codec_errors.our_errors(name, values, importance)
    ratios = ours.over(codec_errors.peer_errors(ggml.reference(), name, values, importance))
    assert ratios.own <= codec_errors.limits(weighted).own
    assert ratios.rmse <= codec_errors.limits(weighted).rmse
