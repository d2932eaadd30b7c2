import numpy as np

import rmscal as rc
from tests.support import mk


def test_a_test_needs_more_clusters_than_degrees_of_freedom():
    table = rc.lrm("y ~ pol(x, 2) + z", mk(), cluster=np.arange(200) % 3).anova().table
    assert table["d.f."].tolist() == [2, 1, 1, 3]
    for column in ("Chi-Square", "P"):
        assert table[column].isna().tolist() == [False, False, False, True]
