import pytest

from tests.release.released import FIXTURES
from tests.release.surface import surface

pytestmark = pytest.mark.slow


def test_every_released_flag_key_field_and_function_remains(project):
    released = (FIXTURES / "surface.txt").read_text().splitlines()
    assert sorted(set(released) - set(surface(project))) == []
