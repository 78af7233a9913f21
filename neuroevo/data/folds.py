"""Dividing the rows of a table so that related rows stay together."""

from __future__ import annotations

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import require


def related_rows(inputs: Floats, groups: Ints | None = None) -> Ints:
    """A label from 0 for each row. Rows share one if their inputs are equal or their groups are."""
    if inputs.shape[1] == 0:
        labels = np.arange(len(inputs))
    else:
        rows = np.ascontiguousarray(inputs + 0.0)  # adding zero turns -0.0 into 0.0
        whole = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
        _, first, labels = np.unique(whole, return_index=True, return_inverse=True)
        # Numbered by first appearance, so that a change of units changes no label.
        labels = first.argsort().argsort()[labels]
    if groups is None:
        return labels
    from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

    group_nodes = labels.max() + 1 + np.unique(groups, return_inverse=True)[1]
    size = group_nodes.max() + 1
    links = coo_array((np.ones(len(labels)), (labels, group_nodes)), shape=(size, size))
    components: Ints = csgraph.connected_components(links, directed=False)[1][labels]
    return components


def assign_folds(labels: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """A random fold for each row, of about equal size, with each label in one fold.

    No fold is empty if there are at least as many labels as folds.
    """
    sizes = np.bincount(labels)
    shuffled = rng.permutation(len(sizes))
    order = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    # Deal the labels from largest to smallest, forwards and then backwards.
    turn, seat = np.divmod(np.arange(len(sizes)), n_folds)
    folds = np.empty(len(sizes), dtype=np.int64)
    folds[order] = np.where(turn % 2, n_folds - 1 - seat, seat)
    shuffled_folds: Ints = rng.permutation(n_folds)[folds[labels]]
    return shuffled_folds


def hold_out_rows(labels: Ints, share: float) -> Bools:
    """Random whole labels that make up about that share of the rows, the same in every run."""
    sizes = np.bincount(labels)
    require(
        len(sizes) > 1,
        "No rows can be held out: all are of one group or have the same inputs. Give more data, "
        "or a test file.",
    )
    target = share * len(labels)
    order = np.random.default_rng(0).permutation(len(sizes))
    # A label that is larger than the target is only taken if all are, the smallest first.
    order = order[np.argsort(np.maximum(sizes[order], target), kind="stable")]
    count = np.abs(np.cumsum(sizes[order])[:-1] - target).argmin() + 1
    return np.isin(labels, order[:count])
