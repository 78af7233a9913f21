import numpy as np
import pytest

from neuroevo.network.terms import side_by_side


@pytest.mark.parametrize("shape", [(1, 2), (5, 1)], ids=["one row", "one column"])
def test_inputs_of_the_wrong_shape_are_not_stretched_to_fit(shape):
    records = [(np.ones(each), np.ones((5, 1))) for each in ((5, 2), shape)]
    with pytest.raises(ValueError, match=r"shape|dimension"):
        side_by_side(records)
