import numpy as np
from neuroevo_plugins.weights.resets import ResetDuplicates, ResetPoorest

from tests.plugins.networks import search_on, task_of


def changed(before, after):
    return np.flatnonzero((before != after).any(axis=1)).tolist()


def test_only_later_copies_of_a_network_are_drawn_again():
    search = search_on(task_of().objective(), 2)
    rows = search.parents.take([0, 1, 0, 0, 0, 0])
    weights, mask, live = rows.weights.copy(), rows.mask.copy(), search.objective.live(rows.mask[0])
    weights[2] += 0.04  # within the tolerance
    weights[3, ~live] += 5  # differs only where nothing is connected
    weights[4, 0] += 0.06
    mask[5, 0] ^= True
    rows = rows.with_weights(weights).with_mask(mask)
    after = ResetDuplicates().jump(rows, search)
    assert changed(rows.weights, after.weights) == changed(rows.mask, after.mask) == [2, 3]


def test_the_poorest_get_new_switches_and_keep_their_weights():
    search = search_on(task_of().objective(), 12)
    rows = search.parents
    after = ResetPoorest(share=0.25).jump(rows, search)
    assert changed(rows.mask, after.mask) == sorted(np.argsort(rows.fitness)[-3:])
    assert changed(rows.weights, after.weights) == []
