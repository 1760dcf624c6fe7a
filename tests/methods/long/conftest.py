import pytest

from ssmbc._stream import plan


@pytest.fixture(scope="module")
def few_held():
    """Hold 6,000 rows, so that a table of 20,000 needs passes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "HELD_ROWS", 6000)
        yield
