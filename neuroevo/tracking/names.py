"""What runs are called in MLflow. A variant's name is longer than its algorithm's label."""

from collections.abc import Mapping

NAMED = ("algorithm", "problem")
# Where one of those tags names a variant, the tag of this prefix keeps the label.
LABEL = "label."


def run_name(tags: Mapping[str, str]) -> str:
    """The name in MLflow's table, which holds 250 characters."""
    return f"{tags['algorithm']} {tags['problem']}"[:220] + f" seed {tags['seed']}"


def with_labels(tags: Mapping[str, str]) -> dict[str, str]:
    """A run's tags as they were before it was named as a variant."""
    return {**tags, **{key: tags[LABEL + key] for key in NAMED if LABEL + key in tags}}
