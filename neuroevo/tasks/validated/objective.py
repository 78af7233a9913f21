"""A local search minimises each individual's loss. A selection sees its validated fitness."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.limits import MAX_JACOBIAN_WEIGHTS
from neuroevo.network.layout import Part
from neuroevo.network.model import Model
from neuroevo.network.row_evaluator import untiled
from neuroevo.search.budget import Meter
from neuroevo.search.objective import Box, Counter, Improver, NormalEquations
from neuroevo.search.population import Population
from neuroevo.search.strategy import Outcome
from neuroevo.tasks.adoption import adopted
from neuroevo.tasks.design import Design
from neuroevo.tasks.structure import NetworkObjective, Visit
from neuroevo.tasks.validated.archive import Archive
from neuroevo.tasks.validated.folds import Folds
from neuroevo.tasks.validated.founders import Founders
from neuroevo.tasks.validated.genome import Genome
from neuroevo.tasks.validated.phenotype import Phenotype
from neuroevo.tasks.validated.prior import Groups
from neuroevo.tasks.validated.training import FEWEST_INDEPENDENT, ladder, train
from neuroevo.tasks.validated.validation import FAILED, Judge, Verdict, memory

if TYPE_CHECKING:
    from neuroevo.tasks.network_task import NetworkTask

# A search takes enough rows for so many independent values of the outputs, within these bounds.
SEARCHED_MEMORIES, SEARCHED_ROWS = 30, (4_000, 14_000)
# For each output. A dynamic model gets fewer, as it often has to run in real time.
MOST_SERIES_PARAMETERS, MOST_TABLE_PARAMETERS = 300, 3_000


class ValidatedError(NetworkObjective):
    """The MSE of the standardised outputs on held-out rows, with a charge for size.

    Its individuals differ in structure, and carry these traits: `lineage`, shared with their
    ancestors; `age`, the trainings that those have had; `horizon` and `climbs`, which say how to
    train them; `prior` and `uncertainty`, from their last training; and `validation`, `size`,
    `memory` and `surprise` (of their errors), from which their fitness is made.
    """

    genome: Genome
    validates = True
    judging_evaluations = 3  # a run on the data, and two trial runs

    def __init__(self, task: NetworkTask) -> None:
        self.task, self.data, self.network = task, task.data, task.network
        self.counter, network = task.counter, task.network
        self._slowness = memory(np.nan_to_num(self.data.targets)) if self.data.dynamics else 1.0
        self._searched = float(np.clip(SEARCHED_MEMORIES * self._slowness, *SEARCHED_ROWS))
        self._take_rows(0, self._searched)
        self.genome = genome = Genome(self.data, network, self.folds, task.runs_free)
        self.layout, self.regressors, self.n_linear = (
            genome.layout,
            genome.regressors,
            genome.n_linear,
        )
        reach = np.full(
            self.layout.n_weights, network.bound if network.bound < np.inf else network.spread
        )
        reach[~genome.trainable] = np.maximum(reach[~genome.trainable], 1.0)
        self.box = Box(-reach, reach, binding=network.bound < np.inf)
        self.groups, self._founders = Groups(genome, self.folds.fitted), Founders(self)
        self.most_units = network.nodes * (len(network.activations) if network.exact else 1)
        usual = MOST_SERIES_PARAMETERS if self.data.dynamics else MOST_TABLE_PARAMETERS
        is_asked_for = network.exact or self.layout.n_states > 8
        self.most_parameters = MAX_JACOBIAN_WEIGHTS if is_asked_for else usual * self.data.n_outputs

    def _take_rows(self, held: int | None, most: float) -> None:
        task, data, states = self.task, self.data, self.network.states
        is_open = data.dynamics is not None and None in data.dynamics.output_lags
        self.folds = Folds(
            data,
            task.settings.folds or 2,
            held,
            task.warmup(with_states=is_open if states is None else states > 0),
            most,
            (task.settings.horizon or math.inf) if task.runs_free else 1,
        )
        self.n_values = len(self.folds.rows) * data.n_outputs
        self.archive, self._judge = Archive(), Judge(data, self.folds, self._slowness)

    @property
    def whitening(self) -> float:
        """From 0 to 1: how far whitened errors judge beside the free run, which at 1 is equally."""
        return self._judge.whitening

    def holding(self, fold: int | None, rows: float | None = None) -> ValidatedError:
        """The same genome with another fold held out, or none, among at most so many rows."""
        other = copy.copy(self)
        other._take_rows(fold, rows or self._searched)
        return other

    def widened(self) -> ValidatedError:
        return self.holding(None, math.inf)

    def blank(self) -> Population:
        """The training mean: one individual with nothing switched on."""
        return self.genome.blank()

    def founders(self) -> Population:
        """The mean and the linear models, untrained: each of a lineage of its own."""
        found = Population.concatenate(self._founders.linear())
        return found.with_traits(lineage=np.arange(len(found)))

    def sample(self, size: int, rng: np.random.Generator) -> Population:
        nobody = self.genome.blank().take([])
        drawn = Population.concatenate([nobody, *(self._founders.random(rng) for _ in range(size))])
        # So that a newcomer can take another's place without inheriting its history.
        unset = dict.fromkeys(
            ["age", "damping", "aligned", "horizon", "climbs", "uncertainty", "memory"], np.nan
        )
        return drawn.with_traits(
            **unset, prior=np.full((size, self.groups.expected.shape[1]), np.nan)
        )

    def adopt(self, solution: Model) -> Population:
        individual = adopted(solution, self, self.genome.blank(), self.genome.basis)
        return individual.with_traits(lineage=-1, age=1, climbs=0)

    def room(self, individual: Population) -> int:
        on = self.layout.switches(individual.mask[0]).units[self.n_linear :]
        return max(0, min(self.most_units, len(on)) - int(on.sum()))

    def cost(self, mask: Bools) -> float:
        return len(self.folds.rows) * int(np.count_nonzero(mask)) * 1.5e-10

    def live(self, mask: Bools) -> Bools:
        return self.layout.live(mask) & self.genome.trainable

    def express(
        self, weights: Floats, mask: Bools, among: Bools | None = None
    ) -> tuple[Phenotype, Part]:
        """One individual as a network of its own, and where that lies in the genome."""
        part = self.layout.working_part(mask)
        trainable = self.genome.trainable if among is None else self.genome.trainable & among
        arrays = weights[part.weights], mask[part.switches], trainable[part.weights]
        design = self.genome.design(part)
        return Phenotype(design, part.layout, *arrays, self.folds, self.counter), part

    def solution(self, weights: Floats, mask: Bools) -> Model:
        network, part = self.express(weights, mask)
        return replace(network.model(), n_nodes=self._n_units(part))

    def error(self, fitness: float, mask: Bools) -> float:
        """The lowest validation error so far, since a fitness holds more than an error."""
        return self.data.rmse(self.archive.lowest if fitness < math.inf else fitness)

    def outcome(self, best: Population) -> Outcome:
        return self.archive.outcome(self, best)

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        """The error on the fitted rows, without a prior."""
        networks = [self.express(*each)[0] for each in zip(weights, mask, strict=True)]
        return np.array([network.mse(self.folds.longest) for network in networks])

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        losses, gradients = np.empty(len(weights)), np.zeros(weights.shape)
        for place, (network, part) in enumerate(map(self.express, weights, mask)):
            loss, slopes = network.gradients(self.folds.longest, network.weights)
            losses[place], gradients[place, part.weights[network.free]] = loss[0], slopes[0]
        return losses, gradients

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        return [
            network.equations(self.folds.longest)._replace(live=part.weights[network.free])
            for network, part in map(self.express, weights, mask)
        ]

    def visit(self, individual: Population) -> Visit:
        network, part = self.express(individual.weights[0], individual.mask[0])
        evaluator = network.counted(ladder(self, individual, network)[0], 1, evaluations=0)
        tiles = evaluator.tiles(network.layout, network.weights, network.mask)
        # What only a carry reads is an integrator's position, on which nothing else depends.
        others = (part.units < self.layout.n_outputs) | (part.units >= self.n_linear)
        read = np.flatnonzero(
            network.layout.switches(network.mask[0]).connections[others].any(axis=0)
        )
        values = untiled(tiles[:, read], evaluator.n_rows)
        return Visit(part.inputs[read], values, part.outputs)

    def equations(self, individual: Population, among: Bools | None = None) -> NormalEquations:
        network, part = self.express(individual.weights[0], individual.mask[0], among)
        own = network.equations(ladder(self, individual, network)[0])
        prior = self.groups.prior(individual, network, part)
        prior.uncertainty = min(prior.uncertainty or math.inf, own.loss / FEWEST_INDEPENDENT)
        slope = own.slope + prior.decay * network.weights[0, network.free]
        curvature = own.curvature + np.diag(prior.decay)
        return NormalEquations(own.loss, part.weights[network.free], curvature, slope)

    def train(self, individual: Population, improve: Improver, meter: Meter) -> Population:
        return train(self, individual, improve, meter)

    def judge(self, individuals: Population, meter: Meter) -> Population:
        def verdict(place: int) -> Verdict:
            network, part = self.express(individuals.weights[place], individuals.mask[place])
            n_units = self._n_units(part)
            if not len(part.inputs):  # the mean comes free, so that any budget has an answer
                network.counter = Counter()
                self.counter.add(int(meter.evaluations_left > 0), 0)
            elif (
                meter.evaluations_left < self.judging_evaluations
                or n_units > self.most_units
                or (n_units and network.size > self.most_parameters)
                or self.network.states not in (None, part.layout.n_states)
            ):
                return FAILED
            return self._judge.verdict(network, n_units > 0)

        verdicts = meter.map(verdict, [self.cost(mask) for mask in individuals.mask])
        fitness, *traits = np.array([each[:5] for each in verdicts]).T
        scored = replace(individuals, fitness=fitness)
        scored = scored.with_traits(**dict(zip(Verdict._fields[1:5], traits, strict=True)))
        self.archive.offer(self, scored)
        return scored

    def verdict_on(self, model: Model) -> Verdict:
        """For any model of this data, such as a mean of several. It costs no evaluation."""
        design, fixed = (
            Design(self.data, model.regressors, None, self.folds.warmup),
            np.zeros(1, np.bool_),
        )
        network = Phenotype(
            design, model.layout, model.weights, model.mask, fixed, self.folds, Counter()
        )
        return self._judge.verdict(network, model.n_nodes > 0)

    def _n_units(self, part: Part) -> int:
        return int(np.count_nonzero(part.units >= self.n_linear))
