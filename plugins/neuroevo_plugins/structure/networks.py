"""What the operators on a network's structure share."""

from neuroevo import NetworkObjective, Objective, Search


def networks_of(search: Search) -> NetworkObjective:
    """The objective of a search that offers a mask."""
    assert isinstance(search.objective, NetworkObjective)
    return search.objective


def is_dense(objective: Objective) -> bool:
    """Whether all individuals start with every switch on."""
    assert isinstance(objective, NetworkObjective)
    return objective.network.density == 1 and not objective.validates
