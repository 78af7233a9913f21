"""Three kinds of search take turns, each on a share of the evaluations that suits the budget."""

import math
from dataclasses import dataclass, field

from neuroevo import Objective, Outcome, Population, Run, Search, Strategy, check_range, register
from neuroevo_plugins.strategies.restarts import MOST_GROWTH, Watch

# The slots that run on their own, and the name for all others together.
LOCAL, CMA, EVOLUTION = "local_search", "cma", "evolution"
# With more variables a covariance takes too many evaluations to learn, and too much time.
MOST_FOR_CMA = 200
LOCAL_GENERATIONS = 5  # of one descent, each twice as long as all before it
# A run of CMA-ES is given up once its losses differ by this share of its distance to the best.
HOPELESS = 1e-3
TOLERANCE = 1e-12


@dataclass
class Lane:
    """Searches of one kind, one after another."""

    name: str
    search: Search | None = None  # None: the next is due
    watch: Watch = field(init=False)
    starts: int = 0
    spent: int = 0  # evaluations


@register("portfolio")
@dataclass
class Portfolio(Strategy):
    """Share the budget among the slot local_search, the slot cma, and the other slots together."""

    # Shares of the evaluations. CMA-ES has the rest.
    local_share: float = 0.04  # beyond the first descent and the last
    evolution_share: float = 0.4  # of a large budget; of a small one it is an eighth of this
    favour: float = 3.0  # multiplies the share of the population that holds the best point
    objective: Objective = field(init=False, repr=False)
    lanes: dict[str, Lane] = field(init=False, repr=False)
    search: Search = field(init=False, repr=False)  # the one that has the turn
    winner: Search = field(init=False, repr=False)  # the best, as of the last whole turn
    leader: str = field(init=False, repr=False, default=LOCAL)  # the lane of the winner
    polished: float = field(init=False, repr=False, default=math.inf)  # the best after a descent

    def __post_init__(self) -> None:
        check_range("local_share", self.local_share, 0.001, 0.3)
        check_range("evolution_share", self.evolution_share, 0.001, 0.65)
        check_range("favour", self.favour, 1, 100)

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self.objective.box.lower)

    @property
    def usual_size(self) -> int:
        """The population that CMA-ES usually has."""
        return 4 + int(3 * math.log(self.n))

    def start(self, run: Run) -> None:
        run.meter.require_limit()
        self.objective = run.task.objective()
        sample = self.objective.sample(self.usual_size, run.spawn_rng())
        centre = sample.take([0]).with_weights(sample.weights.mean(axis=0)[None])
        first = Population.concatenate([sample, centre])
        self.search = self.winner = run.search(self.objective, first, [])
        names = {_lane_of(slot.name) for slot in run.recipe.slots}
        names -= {CMA} if self.n > MOST_FOR_CMA and len(names) > 1 else set()
        self.lanes = {name: Lane(name) for name in (LOCAL, CMA, EVOLUTION) if name in names}
        # All start now, so that an operator's refusal comes early. The descent starts last.
        for lane in reversed(self.lanes.values()):
            self._begin(lane, run, from_best=True)
            lane.spent = 0 if lane.name == LOCAL else len(self.search.parents)
            self._note(lane)

    def step(self, run: Run) -> None:
        before, total = run.meter.counter.evaluations, self._expected_evaluations(run)
        local, shares = self.lanes.get(LOCAL), self._shares(total)
        # The last evaluations go to a descent from the best point, unless it ended one.
        closing = 1 - run.progress < min(0.15, 30 * self.n / total)
        closing &= self.winner.best.fitness.item() < self.polished
        if local and (local.search or closing):
            lane = local
        else:
            lane = min(self.lanes.values(), key=lambda each: each.spent / shares[each.name])
        self.search = lane.search or self._begin(lane, run, closing)
        self.search.step()
        self._note(lane)
        spent = run.meter.counter.evaluations - before
        # A lane that evaluates nothing must not keep the turn.
        lane.spent += max(spent, len(self.search.parents))
        if self._ended(lane, spent):
            lane.search = None
            if lane is local and (closing or self.leader == LOCAL):
                self.polished = self.winner.best.fitness.item()

    def error(self) -> float:
        return self._leading().error

    def outcome(self, run: Run) -> Outcome:
        best = self._leading().best
        return Outcome(self.objective.solution(best.weights[0], best.mask[0]))

    def _leading(self) -> Search:
        return min(self.winner, self.search, key=lambda search: search.best.fitness.item())

    def _expected_evaluations(self, run: Run) -> float:
        meter, budget = run.meter, run.meter.budget
        by_time = meter.counter.evaluations / max(meter.shares().get("seconds", 0), 1e-12)
        generations = math.inf if budget.generations is None else budget.generations
        by_generations = 4 * self.usual_size * generations
        return max(1, min(budget.evaluations or math.inf, by_time, by_generations))

    def _shares(self, total: float) -> dict[str, float]:
        # Differential evolution pays from 200 evaluations a variable on, and fully from 2,000.
        ample = min(1, max(0, math.log10(total / self.n / 200)))
        evolution = self.evolution_share * (1 + 7 * ample) / 8
        shares = {CMA: 1 - self.local_share - evolution, EVOLUTION: evolution}
        if CMA not in self.lanes:
            shares[EVOLUTION] = 1 - self.local_share
        if self.leader != LOCAL:
            shares[self.leader] *= self.favour
        return shares | {LOCAL: self.local_share}

    def _begin(self, lane: Lane, run: Run, from_best: bool) -> Search:
        slots = [slot for slot in run.recipe.new_slots() if _lane_of(slot.name) == lane.name]
        total, parents, size, patience = self._expected_evaluations(run), None, 1, 100
        if lane.name == LOCAL:
            source = self.winner
            if not from_best:
                source = run.search(self.objective, slots=[], size=2 * self.usual_size)
            parents = source.best
        elif lane.name == CMA:
            # A large budget starts with a larger population, and each restart doubles it.
            growth = min(3, max(1, total / self.n / 667)) * min(2**lane.starts, MOST_GROWTH)
            size = round(self.usual_size * growth)
            patience = 20 + 60 * self.n // size
        elif run.recipe.population_given:
            size = run.recipe.population
        else:
            suited = round(0.4 * math.sqrt(self._shares(total)[EVOLUTION] * total))
            fewest = max(4, *(slot.operator.min_population for slot in slots))
            size = max(fewest, min(suited, run.recipe.population))
        lane.search = self.search = run.search(self.objective, parents, slots, size)
        lane.watch, lane.starts = Watch(patience, TOLERANCE), lane.starts + 1
        return lane.search

    def _note(self, lane: Lane) -> None:
        if self._leading() is self.search:
            self.winner, self.leader = self.search, lane.name

    def _ended(self, lane: Lane, spent: int) -> bool:
        search = self.search
        if lane.name == LOCAL:
            return not spent or search.generation >= LOCAL_GENERATIONS
        if lane.watch.ended(search):
            return True
        losses = search.parents.fitness.tolist()
        behind = search.best.fitness.item() - self.winner.best.fitness.item()
        return lane.name == CMA and max(losses) - min(losses) < HOPELESS * behind


def _lane_of(slot: str) -> str:
    return slot if slot in (LOCAL, CMA) else EVOLUTION
