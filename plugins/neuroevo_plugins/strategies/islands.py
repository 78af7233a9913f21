"""Evolution in islands, one after another, each of which holds out another fold."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from neuroevo import Floats, Ints, LocalSearch, Population, Run, Search, ValidatedError

# An island ends after so many generations without a gain that stands out from chance. That is a
# share of the RMSE, divided by the root of the number of independent errors.
PATIENCE, SIGNIFICANT = 4, 0.3
# The whole search ends after so many, if its errors are white: their memory is below the first of
# these, and that of the outputs above the second.
WHITE_PATIENCE, WHITE, COLOURED = 3, 1.15, 4.0
# On fewer values than this, the linear models are compared on every fold, unless that has
# taken this share of the user's budget.
FEW_VALUES, FOUNDERS_SHARE = 3_000, 0.15
FEWEST_FOUNDERS = 8
# An island's finalists: the best of so many lineages, within this factor of its best fitness.
FINALISTS, NEAR = 5, 2.0
# Each smaller one has less than this share of the size before it, and is within this factor.
SMALLER, FAR = 0.6, 6


def trained(run: Run, objective: ValidatedError, individuals: Population) -> Population:
    """After the recipe's local search alone, and judged by that objective."""
    slots = [slot for slot in run.recipe.new_slots() if isinstance(slot.operator, LocalSearch)]
    unscored = Population.unscored(individuals.weights, individuals.mask)
    search = run.search(objective, objective.blank(), slots)
    search.parents = unscored.with_traits(**individuals.traits)
    search.step()
    return search.parents


def independent(objective: ValidatedError, individual: Population) -> float:
    """How many independent errors a scored individual leaves."""
    return max(objective.n_values / float(individual.traits["memory"][0]), 8.0)


class Fold(NamedTuple):
    """An objective that holds out one fold, and the linear models as it judged them."""

    objective: ValidatedError
    founders: Population


@dataclass
class Islands:
    """A long search overfits its held-out rows, so one that stagnates makes way for the next."""

    first: ValidatedError
    folds: list[Fold] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    record: float = math.inf
    idle: int = 0

    def found(self, run: Run) -> None:
        """Train the linear models, and start the first island from the best."""
        self._add_fold(run)
        while (
            self.first.n_values < FEW_VALUES
            and len(self.folds) < self.first.folds.count
            and max(run.meter.shares().values(), default=0) < FOUNDERS_SHARE
        ):
            self._add_fold(run)
        self._settle(run)

    def step(self, run: Run, may_settle: bool) -> None:
        """One generation, on a new island if it is time and there is work enough left."""
        if self.idle >= PATIENCE and may_settle:
            self._settle(run)
        search = self.searches[-1]
        search.step()
        fitness, self.idle = search.best.fitness.item(), self.idle + 1
        chance = SIGNIFICANT / math.sqrt(independent(self.first, search.best))
        if fitness < self.record * math.exp(-2 * max(chance, 0.007)):
            self.record, self.idle = fitness, 0

    @property
    def is_at_the_noise(self) -> bool:
        """Whether the search of a series has stalled with errors that hold no pattern any more."""
        left = self.searches[-1].best.traits["memory"][0]
        # The mean's errors are the outputs. If those are about white too, whiteness says nothing.
        outputs = self.folds[0].founders.traits["memory"][0]
        can_tell = self.first.data.dynamics and outputs > COLOURED
        return bool(can_tell and left < WHITE and self.idle >= WHITE_PATIENCE)

    def linear_fitness(self) -> Floats:
        """Of each linear model: the geometric mean over the folds."""
        logs = np.log([fold.founders.fitness for fold in self.folds])
        return np.asarray(np.exp(logs.mean(axis=0)))

    def gains(self) -> Floats:
        """By what share of the RMSE each island beats the best linear model, on its own fold."""
        best = self.linear_fitness().argmin()
        linear = [fold.founders.fitness[best] for fold in self.folds]
        champions = [search.best.fitness.item() for search in self.searches]
        return np.asarray(np.log(np.resize(linear, len(champions)) / champions) / 2)

    def finalists(self) -> list[tuple[Search, Population]]:
        """The best of each island's few best lineages, each with its island, the fittest first.

        On a series, some far smaller ones join them, which more rows may show to be as good.
        """
        found = []
        for search in self.searches:
            archive, best = self.objective_of(search).archive, search.best
            lineages = list(archive.lineages.values())[:FINALISTS]
            own = [each for each in lineages if each.fitness.item() < NEAR * best.fitness.item()]
            size = best.traits["size"][0]
            for _, each in reversed(archive.front.members() if self.first.whitening > 0.5 else []):
                if each.traits["size"][0] < SMALLER * size and each.fitness < FAR * best.fitness:
                    own.append(each)
                    size = each.traits["size"][0]
            found += [(search, each) for each in own]
        return sorted(found, key=lambda each: each[1].fitness.item())

    @staticmethod
    def objective_of(search: Search) -> ValidatedError:
        assert isinstance(search.objective, ValidatedError)
        return search.objective

    def _order(self) -> Ints:
        """The linear models from best to worst, by turns on lags and with states.

        Which kind suits a plant often shows only once it has units.
        """
        order = self.linear_fitness().argsort(kind="stable")
        layout = self.first.layout
        on = layout.switches(self.folds[0].founders.mask[order]).units
        has_states = on[:, layout.n_measured : layout.n_outputs].any(axis=1)
        ranks = np.where(has_states, has_states.cumsum(), (~has_states).cumsum())
        return order[ranks.argsort(kind="stable")]

    def _add_fold(self, run: Run) -> None:
        objective = self.first.holding(len(self.folds)) if self.folds else self.first
        if not self.folds:
            self.folds.append(Fold(objective, trained(run, objective, objective.founders())))
            return
        # The mean, which comes first, and the better half. The others drop out.
        first, order = self.folds[0].founders, self._order()
        kept = np.union1d([0], order[: max(FEWEST_FOUNDERS, len(order) >> len(self.folds))])
        failed = replace(first, fitness=np.full(len(first), np.inf))
        self.folds.append(
            Fold(objective, failed.with_rows(kept, trained(run, objective, first.take(kept))))
        )

    def _settle(self, run: Run) -> None:
        number = len(self.searches) % self.first.folds.count
        if number == len(self.folds):
            self._add_fold(run)
        objective, founders = self.folds[number]
        if len(self.searches) > number:  # with an archive of its own
            objective = objective.holding(number)
        parents = founders.take(np.resize(self._order()[:FEWEST_FOUNDERS], run.recipe.population))
        if adopted := run.adopted(objective):
            parents = parents.with_rows(np.array([-1]), trained(run, objective, adopted))
        self.searches.append(run.search(objective, parents))
        objective.archive.offer(objective, founders)
        self.record, self.idle = self.searches[-1].best.fitness.item(), 0
