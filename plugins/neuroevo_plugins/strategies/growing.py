"""The strategy of Ismail and Jeng's self-evolving networks."""

import math
from dataclasses import dataclass, field

import numpy as np

from neuroevo import (
    Front,
    NetworkTask,
    Outcome,
    Population,
    Run,
    Search,
    SizedModel,
    Strategy,
    TopologyJump,
    check_range,
    register,
    require,
)
from neuroevo_plugins.structure.connection_penalty import PenalisedObjective, Penalty


@register("growing")
@dataclass
class Growing(Strategy):
    """Add a node whenever the search stagnates, beside a swarm of fully connected networks."""

    # To be kept, a weight must explain this share of the error that a linear model leaves.
    penalty: float = 1.5e-3
    # How far to guard against fitting noise: 1 is the Bayesian information criterion.
    caution: float = 0.6
    # Grow after this many generations in which the fitness fell by less than `tolerance` of itself.
    stagnation: int = 8
    tolerance: float = 0.005
    patience: int = 2  # stop once this many successive new nodes have brought no such fall
    max_nodes: int = 10
    # The size of the fully connected swarm, unless an operator needs more. 0 leaves it out.
    companions: int = 4

    objective: PenalisedObjective = field(init=False, repr=False)
    swarm: Search = field(init=False, repr=False)
    companion: Search | None = field(init=False, repr=False, default=None)
    nodes: int = field(init=False, default=0)
    # The fitness and the nodes at the last fall, and the generations since that or since growing.
    record: float = field(init=False, default=math.inf)
    record_nodes: int = field(init=False, default=0)
    idle: int = field(init=False, default=0)
    handed_error: float = field(init=False, default=math.inf)  # of the companions' last lesson

    def __post_init__(self) -> None:
        check_range("penalty", self.penalty, 0, 1)
        check_range("caution", self.caution, 0, 10)
        check_range("stagnation", self.stagnation, 1)
        check_range("tolerance", self.tolerance, 0, 1)
        check_range("patience", self.patience, 1)
        check_range("max_nodes", self.max_nodes, 1)
        check_range("companions", self.companions, 0)

    def start(self, run: Run) -> None:
        task = _network_task(run)
        self.nodes = self.record_nodes = task.network.nodes
        require(
            self.nodes <= self.max_nodes,
            f"The network starts with {self.nodes} nodes, past strategy.max_nodes. Raise that, "
            "or lower network.nodes.",
        )
        if run.start:
            self.nodes = self.record_nodes = max(self.nodes, min(run.start.n_nodes, self.max_nodes))
        penalty = Penalty.of(task, self.penalty, self.caution)
        self.objective = PenalisedObjective(task, self.nodes, penalty, Front())
        self.swarm = run.search(self.objective)
        if self.companions:
            size = max(self.companions, *(s.operator.min_population for s in run.recipe.slots))
            self._start_companion(run, self.objective.sample(size, run.spawn_rng()))

    def step(self, run: Run) -> None:
        if self.idle >= self.stagnation:
            self.grow(run)
        self.swarm.step()
        if self.companion:
            self.companion.step()
            self._hand_over(run, self.companion)
        self.idle += 1
        fitness = float(self.swarm.best.fitness[0])
        if fitness < self.record * (1 - self.tolerance):
            self.record, self.record_nodes, self.idle = fitness, self.nodes, 0

    def grow(self, run: Run) -> None:
        """Step 8: new particles with one more node, and personal bests in which it is off."""
        self.nodes, self.idle = self.nodes + 1, 0
        old, rng = self.objective, run.spawn_rng()
        self.objective = PenalisedObjective(old.task, self.nodes, old.penalty, old.front)
        layout = self.objective.layout
        bests = self._padded(_with_best(self.swarm.parents, self.swarm.best), rng)
        swarm = run.search(self.objective, bests)
        swarm.offspring = swarm.score(self.objective.sample(len(bests), rng))
        self.swarm = swarm
        if self.companion:
            # A companion has every unit on, so gains of zero keep its output.
            parents = self._padded(self.companion.parents, rng)
            layout.split(parents.weights).gains[:, -layout.node_size :] = 0
            self._start_companion(run, parents)

    def stop_reason(self) -> str | None:
        if self.idle < self.stagnation:
            return None
        if self.nodes - self.record_nodes >= self.patience:
            return "converged"
        return "max_nodes" if self.nodes >= self.max_nodes else None

    def error(self) -> float:
        return self.swarm.error

    def outcome(self, run: Run) -> Outcome:
        best, task = self.swarm.best, self.objective.task
        by_size = [
            SizedModel(make(), task.data.rmse(mse)) for mse, make in self.objective.front.members()
        ]
        return Outcome(self.swarm.objective.solution(best.weights[0], best.mask[0]), by_size)

    def _start_companion(self, run: Run, parents: Population) -> None:
        """The recipe without whatever changes switches, on networks that have all of them on."""
        slots = [s for s in run.recipe.new_slots() if not isinstance(s.operator, TopologyJump)]
        connected = parents.with_mask(np.ones_like(parents.mask))
        self.companion = run.search(self.objective, connected, slots)

    def _hand_over(self, run: Run, companion: Search) -> None:
        """Teach the swarm a network that is more accurate than its best and than the last one."""
        if companion.error < min(self.swarm.error, self.handed_error * (1 - self.tolerance)):
            self.handed_error = companion.error
            # What the recipe does to its survivors comes first: pruned, it can hold its place.
            slots = run.recipe.new_slots()
            names = [slot.name for slot in slots]
            after = slots[names.index("selection") + 1 :] if "selection" in names else []
            lesson = run.search(self.objective, companion.best, after)
            lesson.step()
            self.swarm.parents = self.swarm.score(_with_best(self.swarm.parents, lesson.best))

    def _padded(self, old: Population, rng: np.random.Generator) -> Population:
        """The same networks, with a random node that is switched off."""
        new = self.objective.sample(len(old), rng)
        self.objective.layout.switches(new.mask).units[...] = False
        new.weights[:, : old.weights.shape[1]] = old.weights
        new.mask[:, : old.mask.shape[1]] = old.mask
        return Population(new.weights, new.mask, old.fitness).with_traits(**old.traits)


def _with_best(population: Population, best: Population) -> Population:
    """The population with that individual in place of its worst, unless it holds it already."""
    if best.fitness[0] in population.fitness:
        return population
    return population.with_rows(population.ranking()[-1:], best)


def _network_task(run: Run) -> NetworkTask:
    require(
        isinstance(run.task, NetworkTask),
        "growing adds nodes to a network, and this problem has none. Choose an algorithm such as "
        "de or pso.",
    )
    assert isinstance(run.task, NetworkTask)
    return run.task
