import pytest
from releases import digests, in_each_release, label


@pytest.mark.parametrize("sums", in_each_release("SHA256SUMS"), ids=label)
def test_a_release_is_as_it_was_frozen(sums):
    assert digests(sums.parent) == sums.read_text(), "Restore these files, and change the code that broke them."
