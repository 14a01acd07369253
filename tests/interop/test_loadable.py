"""llama.cpp refuses each file that `check` says it would."""

import pytest
from loadable_faults import FAULTS, write_changed


def test_the_sound_file_loads(tmp_path, llama_cpp):
    assert llama_cpp.logits(write_changed(tmp_path), [1]).shape == (1, 264)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_does_not(tmp_path, llama_cpp, fault):
    path = write_changed(tmp_path, *FAULTS[fault][:2])
    with pytest.raises(AssertionError, match=r"error loading model|GGML_ASSERT"):
        llama_cpp.logits(path, [1])
