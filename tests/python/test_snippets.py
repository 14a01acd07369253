"""Every Python snippet of the README and the manual runs. Those that need more are in tests/interop."""

import pytest
from snippets import PAGES, needs_more, run_snippets


@pytest.mark.parametrize("page", [page for page, snippets in PAGES.items() if not all(map(needs_more, snippets))])
def test_snippets_run(page, tmp_path):
    run_snippets([snippet for snippet in PAGES[page] if not needs_more(snippet)], tmp_path)
