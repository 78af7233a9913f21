"""A Gaussian prior on a network's weights, whose variances are set by the evidence (MacKay)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from neuroevo.common.arrays import Floats, Ints
from neuroevo.network.layout import LINEAR, Part
from neuroevo.search.objective import NormalEquations
from neuroevo.search.population import Population
from neuroevo.tasks.design import Design
from neuroevo.tasks.linear_fits import one_step_fit
from neuroevo.tasks.validated.genome import Genome
from neuroevo.tasks.validated.phenotype import Phenotype

# Errors below this share of an output's spread count as none.
EXACT = 1e-8
# The weights of a group share a variance. Those of the first two groups are fixed: shrinking
# what the linear path feeds back would move its poles.
FLAT, POLES, BIASES, FIRST_GAINS = range(4)
# An expected variance counts as this many weights beside those observed.
_TRUST, _FEATURE_TRUST = 1.0, 0.3
# What aligned units may stray from their common directions, as a share of their variance.
_ASIDE = 0.02
# Directions flatter than this, after scaling to a unit diagonal, are lost in rounding.
_JITTER = 1e-13


def factorised(curvature: Floats, decay: Floats) -> tuple[Floats, Floats]:
    """The Cholesky factor of curvature + diag(decay) on a unit diagonal, and the scale to that."""
    scale = 1 / np.sqrt(np.abs(curvature.diagonal()) + decay + 1e-300)
    balanced = curvature * scale * scale[:, None]
    np.fill_diagonal(balanced, 1 + _JITTER * len(decay))
    factor, failure = lapack.dpotrf(balanced.T, lower=True, overwrite_a=True)
    if failure or not np.isfinite(factor.trace()):
        raise np.linalg.LinAlgError("the curvature is not positive definite")
    return factor, scale


class Groups:
    """The group of each weight of a genome.

    There is one for the gains into each output and state, two for the linear path's weights on
    each input signal, and one for the units' weights on each regressor.
    """

    def __init__(self, genome: Genome, rows: Ints) -> None:
        layout, data, path = genome.layout, genome.data, genome.n_linear
        # About what units have to add to each output in one step.
        richest = Design(data, max(genome.lag_sets, key=len, default=()))
        steps = np.sqrt(one_step_fit(richest, rows)[1]).clip(1e-9)
        signals = np.array([each.signal for each in genome.regressors], np.int64)
        is_source, n_sources = signals < data.n_inputs, data.n_inputs if data.dynamics else 1
        first_linear = FIRST_GAINS + layout.n_outputs
        self.first_feature = first_linear + 2 * n_sources
        self.of = np.full(layout.n_weights, FLAT)
        own, linear = layout.split(self.of), first_linear + signals[is_source] % max(1, n_sources)
        own.inputs[:path, signals >= data.n_inputs + data.n_outputs] = POLES
        own.inputs[:path, is_source] = linear
        own.inputs[data.n_outputs : layout.n_outputs, is_source] = linear + n_sources
        own.inputs[path:] = self.first_feature + np.arange(layout.n_inputs)
        own.biases[path:], own.gains[path:] = BIASES, FIRST_GAINS + np.arange(layout.n_outputs)
        # Each group's variance before the data has spoken, with and without lags of the outputs.
        self.expected = np.full((2, self.first_feature + layout.n_inputs), 0.2)
        self.expected[:, :FIRST_GAINS] = 1e4, 4.0, 1.0
        self.expected[:, FIRST_GAINS + data.n_outputs : first_linear] = 0.05
        self.expected[:, first_linear + n_sources : self.first_feature] = 0.05
        self.expected[:, self.first_feature :] = 0.4
        stepping = self.expected[int(data.dynamics is not None)]
        stepping[FIRST_GAINS : FIRST_GAINS + data.n_outputs] = steps**2
        stepping[first_linear : first_linear + n_sources] = np.mean(steps**2)

    def prior(self, individual: Population, network: Phenotype, part: Part) -> Prior:
        """From an individual's traits, with room for its weights as they are."""
        data, traits = network.design.data, individual.traits
        outputs = range(data.n_inputs, data.n_inputs + data.n_outputs)
        expected = self.expected[
            int(any(each.signal in outputs for each in network.design.regressors))
        ]
        prior = Prior(
            self.of[part.weights[network.free]],
            expected,
            self.first_feature,
            np.broadcast_to(traits["prior"][0], expected.shape),
            float(np.fmax(traits["uncertainty"][0], 0.0)),
        )
        prior.make_room(network.weights[0, network.free])
        return prior


@dataclass
class Prior:
    """On the free weights of one network. The loss gains `decay @ weights**2`."""

    groups: Ints  # of each free weight
    expected: Floats  # of each group of the genome
    first_feature: int
    variances: Floats  # of each group of the genome
    # The errors' variance over the number of independent ones: the prior's weight in the loss.
    uncertainty: float

    @property
    def decay(self) -> Floats:
        """For each free weight."""
        decay: Floats = self.uncertainty / self.variances[self.groups]
        return decay

    def precision(self, network: Phenotype, aligned: bool) -> Floats:
        """The matrix of the quadratic form that the loss gains.

        If `aligned`, units that read the same inputs are drawn to their common directions.
        """
        matrix = np.diag(self.decay)
        layout = network.layout
        if aligned and (units := np.flatnonzero(layout.codes != LINEAR)).size > 1:
            connections = layout.switches(network.mask[0]).connections[units]
            sizes = connections.sum(axis=1)
            read = connections[sizes.argmax()]
            units = units[(connections == read).all(axis=1)]
            if len(units) > 1 and sizes.max() > 1:
                places = layout.split(np.arange(layout.n_weights)).inputs[units][:, read]
                weights, places = network.weights[0, places], np.searchsorted(network.free, places)
                spread = weights.T @ weights / len(units)
                spread += np.diag(_ASIDE * spread.diagonal() / len(units) + 1e-9)
                matrix[places[:, :, None], places[:, None, :]] = self.uncertainty * np.linalg.inv(
                    spread
                )
        return matrix

    def make_room(self, weights: Floats) -> None:
        """Widen each group that would flatten its weights, such as new ones, before they train."""
        counts, squares = self._by_group(np.ones(len(weights))), self._by_group(weights**2)
        widest = np.fmax(self.variances, squares / np.maximum(counts, 1))
        first_guess = (squares + _TRUST * self.expected) / (counts + _TRUST)
        self.variances = np.where(np.isnan(self.variances), first_guess, widest)
        self.variances[:BIASES] = self.expected[:BIASES]

    def estimate(
        self, weights: Floats, equations: NormalEquations, independent: float, settled: bool
    ) -> None:
        """MacKay's estimate of the noise and, if the weights are `settled`, of the variances."""
        noise = max(equations.loss, EXACT**2)
        if not settled or not self.uncertainty > 0:
            self.uncertainty = noise / max(independent - len(weights) / 2, independent / 2)
            return
        decay = self.decay
        factor, scale = factorised(equations.curvature, decay)
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        # How far the data, and not the prior, sets each weight.
        resolved = (1 - decay * scale**2 * np.einsum("ij,ij->j", inverse, inverse)).clip(0, 1)
        self.uncertainty = noise / max(independent - resolved.sum(), independent / 5)
        counts, squares = self._by_group(resolved), self._by_group(weights**2)
        variances = (squares + _TRUST * self.expected) / (counts + _TRUST)
        # The variance on each regressor is drawn towards that on all.
        own = slice(self.first_feature, None)
        common = (squares[own].sum() + _TRUST * self.expected[-1]) / (counts[own].sum() + _TRUST)
        variances[own] = (squares[own] + _FEATURE_TRUST * common) / (counts[own] + _FEATURE_TRUST)
        variances[:BIASES] = self.expected[:BIASES]
        self.variances = variances

    def _by_group(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values, len(self.expected)).astype(np.float64)
