import pytest

from whypod.render.numbers import decimal_duration


@pytest.mark.parametrize(("seconds", "text"), [(45, "45 s"), (119, "2 min"), (90, "1.5 min"), (25_000, "6.9 h")])
def test_a_length_is_not_cut_down_to_whole_units(seconds, text):
    assert decimal_duration(seconds) == text
