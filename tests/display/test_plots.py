import pytest

import rmscal as rc
from tests.support import risks


@pytest.mark.parametrize("intercept", [-3, 0, 1.5])
def test_the_caption_keeps_off_the_curve(intercept):
    result = rc.assess(*risks(3000, intercept), seed=1)
    ax = result.plot()
    ax.figure.draw_without_rendering()
    box = ax.texts[0].get_window_extent()
    points = ax.transData.transform(result.curve[["predicted", "observed"]])
    assert box.count_contains(points) == 0
    assert not box.overlaps(ax.get_legend().get_window_extent())
