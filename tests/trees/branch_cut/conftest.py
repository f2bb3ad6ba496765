import pytest

from surrolab.trees.branch_cut import forest, levels


@pytest.fixture
def small_expansion_limit(monkeypatch):
    """Lower the expansion limit, so that models small enough to enumerate use the level search."""
    for module, name, value in (
        (forest, "MAX_GROWTH_FACTOR", 1),
        (forest, "EXTRA_NODE_COUNT", 0),
        (levels, "EXTRA_NODE_COUNT", 0),
    ):
        monkeypatch.setattr(module, name, value)
