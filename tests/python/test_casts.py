"""Casts to and from F32, against ml_dtypes and NumPy."""

import ml_dtypes
import numpy as np
import pytest
from codec_library import SMALL_FLOATS, CodecError, Overflow, decode, encode

FLOATS = {"F16": np.float16, "BF16": ml_dtypes.bfloat16} | SMALL_FLOATS
WITHOUT_NAN = ("F6_E2M3", "F6_E3M2", "F4_E2M1")
WITH_INFINITY = ("F16", "BF16", "F8_E5M2")

# Bits, lowest and highest.
INTEGERS = {
    **{f"I{bits}": (bits, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (1, 2, 4, 8, 16, 32, 64)},
    **{f"U{bits}": (bits, 0, 2**bits - 1) for bits in (1, 2, 4, 8, 16, 32, 64)},
    "T2": (2, -1, 1),
    "BITSET": (8, 0, 255),
}

# NumPy warns of the overflows under test.
pytestmark = [pytest.mark.loads_library, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def floats(*values):
    return np.array(values, np.float32)


def pack(codes, bits):
    """The low bits of each code, back to back."""
    codes = np.ascontiguousarray(codes)
    every_bit = np.unpackbits(codes.view(np.uint8).reshape(codes.size, -1), axis=1, bitorder="little")
    return np.packbits(every_bit[:, :bits], bitorder="little")


def every_code(name):
    bits = ml_dtypes.finfo(FLOATS[name]).bits
    return np.arange(2**bits, dtype=np.uint16 if bits == 16 else np.uint8).view(FLOATS[name])


def stored(name, values):
    return pack(values.astype(FLOATS[name]), ml_dtypes.finfo(FLOATS[name]).bits)


def with_neighbours(points):
    points = np.concatenate([points, -points]).astype(np.float32)
    return np.concatenate([points, np.nextafter(points, np.float32(np.inf)), np.nextafter(points, np.float32(-np.inf))])


def finite_magnitudes(name):
    values = every_code(name).astype(np.float32).astype(np.float64)
    return np.unique(np.abs(values[np.isfinite(values)]))


def overflow_boundary(name):
    below, largest = finite_magnitudes(name)[-2:]
    return 1.5 * largest if name == "F8_E8M0" else largest + (largest - below) / 2


def hard_values(name):
    """Each value and each rounding boundary with the floats beside it, the ends of F32, and random bits. No NaN."""
    levels = finite_magnitudes(name)
    ends = [0, overflow_boundary(name), np.finfo(np.float32).max, np.inf]
    values = with_neighbours(np.concatenate([levels, (levels[1:] + levels[:-1]) / 2, ends]))
    noise = np.random.default_rng(0).integers(0, 2**32, 100_000, np.uint32).view(np.float32)
    values = np.concatenate([values, noise[~np.isnan(noise)]])
    disputed = (values > 2.0**-127) & (values < 1.5 * 2.0**-127) & (name == "F8_E8M0")  # It has a test of its own.
    return values[~disputed]


@pytest.mark.parametrize("name", FLOATS)
def test_every_code_decodes_as_in_ml_dtypes(name):
    codes = every_code(name)
    want, got = codes.astype(np.float32), decode(name, stored(name, codes), codes.size)
    numbers = ~np.isnan(want)
    np.testing.assert_array_equal(np.isnan(got), ~numbers)
    np.testing.assert_array_equal(got[numbers].view(np.uint32), want[numbers].view(np.uint32))


@pytest.mark.parametrize("name", FLOATS)
def test_both_sides_of_every_boundary_round_as_in_ml_dtypes(name):
    values = hard_values(name)
    np.testing.assert_array_equal(encode(name, values), stored(name, values))


@pytest.mark.parametrize("name", FLOATS)
def test_nan_is_cast_as_in_ml_dtypes(name):
    nans = np.array([0x7FC00000, 0xFFC00000, 0x7F800001, 0xFFFFFFFF] * 64, np.uint32).view(np.float32)
    got = encode(name, nans)
    if name in ("F16", "BF16"):  # They keep the top of the payload.
        assert np.isnan(decode(name, got, nans.size)).all()
    else:
        np.testing.assert_array_equal(got, stored(name, nans))


@pytest.mark.parametrize("name", FLOATS)
def test_saturation_gives_the_nearest_finite_value(name):
    values, levels = hard_values(name), finite_magnitudes(name).astype(np.float32)
    clamped = np.clip(values, levels[0] if name == "F8_E8M0" else -levels[-1], levels[-1])
    np.testing.assert_array_equal(encode(name, values, overflow=Overflow.SATURATE), stored(name, clamped))


@pytest.mark.parametrize("name", FLOATS)
def test_overflow_is_an_error_on_request(name):
    largest, boundary = finite_magnitudes(name)[-1], overflow_boundary(name)
    for value in with_neighbours(np.array([boundary])):
        values = np.ones(300, np.float32)
        values[201] = value
        tie_goes_down = name == "F8_E4M3"  # Only its largest code is even.
        if (abs(value) < boundary or (abs(value) == boundary and tie_goes_down)) and (value > 0 or name != "F8_E8M0"):
            assert abs(decode(name, encode(name, values, overflow=Overflow.ERROR), 300)[201]) == largest
        else:
            with pytest.raises(CodecError, match=f"index 201 .* of {name}"):
                encode(name, values, overflow=Overflow.ERROR)


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize(
    ("value", "overflow"), [(np.nan, Overflow.SATURATE), (np.nan, Overflow.ERROR), (np.inf, Overflow.ERROR)]
)
def test_a_value_that_is_not_finite_is_kept_or_refused(name, value, overflow):
    values = floats(1, value)
    if name in WITH_INFINITY or (np.isnan(value) and name not in WITHOUT_NAN):
        np.testing.assert_array_equal(decode(name, encode(name, values, overflow=overflow), 2), values)
    else:
        with pytest.raises(CodecError, match=f"index 1 .* cannot be stored as {name}"):
            encode(name, values, overflow=overflow)


def test_e8m0_rounds_up_between_its_two_least_values():
    """So do ONNX and ml_dtypes 0.5 and 0.6. Version 0.7 takes the nearer one."""
    values = np.array([0x400000, 0x400001, 0x5FFFFF], np.uint32).view(np.float32)
    assert encode("F8_E8M0", values).tolist() == [0, 1, 1]


def pack_integers(integers, bits):
    return pack(np.array([integer % 2**64 for integer in integers], np.uint64), bits)


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_round_to_even_and_saturate(name):
    bits, lowest, highest = INTEGERS[name]
    values = with_neighbours(
        np.concatenate([np.arange(0, 300, 0.5), 2.0 ** np.arange(70), [-lowest + 0.5, highest + 0.5]])
    )
    rounded = [round(float(value)) for value in values]
    clamped = [min(max(integer, lowest), highest) for integer in rounded]
    np.testing.assert_array_equal(encode(name, values, overflow=Overflow.SATURATE), pack_integers(clamped, bits))

    fits = np.array([lowest <= integer <= highest for integer in rounded])
    inside = [integer for integer in rounded if lowest <= integer <= highest]
    np.testing.assert_array_equal(encode(name, values[fits]), pack_integers(inside, bits))
    np.testing.assert_array_equal(decode(name, pack_integers(inside, bits), len(inside)), np.rint(values[fits]))
    for outside in (values[~fits & (values > 0)].min(), values[~fits & (values < 0)].max()):
        with pytest.raises(CodecError, match=f"index 70 .* range of {name}"):
            encode(name, floats(*[0] * 70, outside, np.nan))


@pytest.mark.parametrize("name", ["I32", "U32", "I64", "U64", "F64"])
def test_wide_types_decode_to_the_nearest_f32(name):
    dtype = np.dtype(f"{name[0].lower()}{int(name[1:]) // 8}")
    raw = np.random.default_rng(1).integers(0, 256, 8 * 1001, np.uint8)
    want = raw.view(dtype).astype(np.float32)
    np.testing.assert_array_equal(decode(name, raw, want.size), want)


@pytest.mark.parametrize("name", [*INTEGERS, "T1", "BOOL"])
@pytest.mark.parametrize("overflow", Overflow)
def test_integers_refuse_nan(name, overflow):
    with pytest.raises(CodecError, match=f"index 0 .* NaN cannot be stored as {name}"):
        encode(name, floats(np.nan), overflow=overflow)


@pytest.mark.parametrize(
    ("name", "values", "packed"),
    [
        ("I4", [1, -2, 7, -8, 3], "e1 87 03"),
        ("U4", [1, 2, 15], "21 0f"),
        ("I2", [-2, -1, 0, 1, 1], "4e 01"),
        ("U1", [1, 0, 1, 1, 0, 0, 0, 0, 1], "0d 01"),
        ("T2", [-1, 0, 1, 1, -1], "53 03"),
        ("T1", [1, -1, -1, 1, 1], "19"),
    ],
)
def test_packing_starts_at_the_lowest_bit(name, values, packed):
    got = encode(name, floats(*values))
    assert got.tobytes().hex(" ") == packed
    assert decode(name, got, len(values)).tolist() == values


def test_t1_has_no_zero():
    with pytest.raises(CodecError, match="0 is outside the values of T1"):
        encode("T1", floats(1, 0))
    assert encode("T1", floats(-9, -0.1, 0, 9), overflow=Overflow.SATURATE).tolist() == [0b1100]


def test_bool_is_whether_a_value_is_not_zero():
    assert encode("BOOL", floats(0, -0.0, 1e-45, -2, np.inf)).tolist() == [0, 0, 1, 1, 1]
    assert decode("BOOL", np.array([0, 1, 2, 255], np.uint8), 4).tolist() == [0, 1, 1, 1]
