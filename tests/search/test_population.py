import numpy as np
import pytest
from numpy.testing import assert_array_equal

from neuroevo import NeuroevoError, Population
from tests.searching import rows_of, search_with


def aged():
    return rows_of([[1], [2], [3]], [1, 4, 9]).with_traits(age=[10, 20, 30], step=np.eye(3, 2))


def test_a_trait_that_was_never_set_is_nan_and_stays_unset():
    population = aged()
    assert_array_equal(population.traits["prior"], [np.nan] * 3)
    assert set(population.traits) == {"age", "step"}


def test_setting_a_trait_keeps_the_rest_and_leaves_the_original_alone():
    before, given = aged(), np.array([1.0, 2.0, 3.0])
    after = before.with_traits(age=0, rate=given)
    given[0] = 7
    assert_array_equal(after.fitness, [1, 4, 9])
    assert_array_equal([after.traits["age"], after.traits["rate"]], [[0, 0, 0], [1, 2, 3]])
    assert_array_equal(after.traits["step"], np.eye(3, 2))
    assert_array_equal(before.traits["age"], [10, 20, 30])


def test_a_trait_needs_a_value_for_each_individual():
    with pytest.raises(NeuroevoError, match="2 values for 3 individuals"):
        aged().with_traits(age=[1, 2])


def test_traits_follow_their_individuals():
    population, plain = aged(), rows_of([[4]])
    changed = population.with_weights(-population.weights).with_mask(population.mask)
    for result, ages in (
        (population.take([2, 2, 0]), [30, 30, 10]),
        (changed, [10, 20, 30]),
        (search_with(plain).score(changed), [10, 20, 30]),
        (population.with_rows([1], plain), [10, np.nan, 30]),
        (plain.with_rows([0], population.take([1])), [20]),
        (Population.concatenate([plain, population]), [np.nan, 10, 20, 30]),
    ):
        assert_array_equal(result.traits["age"], ages)
        steps = [[age == 10, age == 20] if age > 0 else [np.nan] * 2 for age in ages]
        assert_array_equal(result.traits["step"], steps)
    assert_array_equal(population.traits["age"], [10, 20, 30])
