import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))


@pytest.fixture(scope="session")
def llama_cpp(tmp_path_factory):
    from peer import PEER, LlamaCpp

    if PEER is None:
        pytest.skip("INGOT_PEER does not name an installed llama.cpp")
    return LlamaCpp(tmp_path_factory.mktemp("peer"))
