"""The best effort of each search."""

import codec_errors
import pytest

pytestmark = pytest.mark.loads_library

CASES = [(name, False) for name in codec_errors.ALWAYS_SEARCHED] + [(name, True) for name in codec_errors.SEARCHED]


@pytest.mark.parametrize(("name", "weighted"), CASES)
@pytest.mark.parametrize("weights", [codec_errors.gaussian, codec_errors.heavy_tailed])
def test_best_effort_errs_less_than_the_default(name, weighted, weights):
    values, importance = weights(96), codec_errors.log_normal_importance() if weighted else None
    default, best = (codec_errors.our_errors(name, values, importance, best) for best in (False, True))
    assert best.own < default.own
