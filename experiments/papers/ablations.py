"""What each part of the self-evolving recipe contributes, at equal evaluations."""

import numpy as np
from scipy.stats import mannwhitneyu

from experiments.papers import runs


def without(*slots):
    return {"algorithm": {"slots": {slot: {"use": "none"} for slot in slots}}}


VARIANTS = {
    "All parts": {},
    "No jump": {"topology_jump": {"use": "none"}},
    "No companions": {"strategy": {"companions": 0}},
    "No resets": without("reset_duplicates", "reset_poorest"),
    "No `sprout`": without("sprout"),
    "No `prune`": without("prune"),
    "The paper's steps alone": without("sprout", "prune"),
}
# Roughly a third to a half of what a default run spends.
EVALUATIONS = {"levenberg_marquardt": 40_000, "backprop": 100_000}
# No run may stop before its evaluations are spent.
ENDLESS = {"strategy": {"patience": 1000, "max_nodes": 1000}}


def print_ablations(datasets, local_search, seeds):
    """Fitness is over that of the whole recipe; a star marks p < 0.05 by Mann and Whitney."""
    evaluations = EVALUATIONS[local_search]
    columns = [f"`{name}`: fitness, test N-RMSE, parameters" for name in datasets]
    runs.print_header(f"Parts, with {local_search} and {evaluations:,} evaluations", "", *columns)
    common = [
        ENDLESS,
        {"local_search": {"use": local_search}, "budget": {"evaluations": evaluations}},
    ]
    whole = {}
    for variant, change in VARIANTS.items():
        cells = []
        for name, dataset in datasets.items():
            done = runs.trials(dataset, "self_evolving", [*common, change], seeds)
            fitness = runs.values(done, "fitness")
            reference = whole.setdefault(name, fitness)
            star = r"\*" if mannwhitneyu(fitness, reference).pvalue < 0.05 else ""
            ratio = np.median(fitness) / np.median(reference)
            error, size = runs.median(done, "test_nrmse"), runs.median(done, "n_parameters")
            cells.append(f"{ratio:.2f}{star}, {error}, {size}")
        runs.print_row(variant, *cells)
