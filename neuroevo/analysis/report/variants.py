"""Names that tell apart runs which share a label but must not be pooled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from neuroevo.analysis.report.runs import UNSET, TrackedRun

Settings = Mapping[str, str]
_SHORT_HASH = 8
# Up to this many differing settings all stand in a name.
_ALL_NAMED = 2


class Variant(NamedTuple):
    """Runs may be pooled only if both their problem's and their algorithm's are equal."""

    label: str
    settings_hash: str
    content_hash: str  # of a problem's data, or of an algorithm's code


def pool_instances(runs: Sequence[TrackedRun]) -> list[TrackedRun]:
    """The runs, with the instances of a BBOB function as repeats of one problem."""
    instances = defaultdict(set)
    for found in filter(None, (run.bbob for run in runs)):
        instances[found["function"], found["dimensions"]].add(found["instance"])

    def pooled(run: TrackedRun) -> TrackedRun:
        if not (found := run.bbob) or len(instances[found["function"], found["dimensions"]]) < 2:
            return run
        label = f"bbob:f{found['function']}_d{found['dimensions']}"
        tags = {
            "problem": label,
            "problem_hash": "",
            "data_hash": "",
            "instance": found["instance"],
        }
        return replace(run, tags=run.tags | tags)

    return [pooled(run) for run in runs]


def problem_variant(run: TrackedRun) -> Variant:
    return Variant(run.tag("problem"), run.tag("problem_hash"), run.tag("data_hash"))


def algorithm_variant(run: TrackedRun) -> Variant:
    return Variant(run.tag("algorithm"), run.tag("settings_hash"), run.tag("code_hash"))


def problem_names(runs: Sequence[TrackedRun]) -> dict[Variant, str]:
    """Each problem's label, with the settings in which it differs from others of that label."""
    names: dict[Variant, tuple[str, ...]] = {}
    for variants in _by_label(runs, problem_variant):
        settings = {variant: _problem_settings(run) for variant, run in variants.items()}
        named = _with_differences(settings, _differing(settings.values()))
        named = _separated(named, [list(variants)], "data", lambda each: each.content_hash)
        names |= _numbered(named, [list(variants)])
    return {variant: _written(variant.label, details) for variant, details in names.items()}


def algorithm_names(runs: Sequence[TrackedRun]) -> tuple[dict[Variant, str], list[str]]:
    """Each algorithm's name, and the settings that go with the problem and so are in no name.

    A setting that all runs on each problem share, such as a network's size, is part of how
    that problem is posed. Variants that differ only there never meet on one problem, and keep
    one name, so that they can be ranked across problems.
    """
    on_problem: dict[Variant, dict[Variant, Settings]] = defaultdict(dict)
    for run in _described_first(runs):
        if (variant := algorithm_variant(run)) not in on_problem[problem_variant(run)]:
            on_problem[problem_variant(run)][variant] = _algorithm_settings(run)
    contested = {key for met in on_problem.values() for key in _differing(met.values())}
    meetings = [list(met) for met in on_problem.values()]
    names: dict[Variant, tuple[str, ...]] = {}
    by_problem: set[str] = set()
    for variants in _by_label(runs, algorithm_variant):
        settings = {variant: _algorithm_settings(run) for variant, run in variants.items()}
        differing = _differing(settings.values())
        shared = {key for key in differing if key not in contested and key != "code"}
        by_problem |= shared
        named = _with_differences(settings, [key for key in differing if key not in shared])
        names |= _numbered(named, meetings)
    return {each: _written(each.label, details) for each, details in names.items()}, sorted(
        by_problem
    )


def _problem_settings(run: TrackedRun) -> Settings:
    return {
        key.removeprefix("problem."): value
        for key, value in run.params.items()
        if key.startswith("problem.")
    }


def _algorithm_settings(run: TrackedRun) -> Settings:
    """Plugin files are left out: where they lie does not matter, and the code's hash does."""
    other = ("problem", "data_hash", "plugins", "seed")
    settings = {k: v for k, v in run.params.items() if k.partition(".")[0] not in other}
    return settings | {"code": run.tag("code_hash")[:_SHORT_HASH]}


def _described_first(runs: Sequence[TrackedRun]) -> list[TrackedRun]:
    """A run that was killed or has just started has its hashes, but no settings yet."""
    return sorted(runs, key=lambda run: not run.params)


def _by_label(
    runs: Sequence[TrackedRun], variant_of: Callable[[TrackedRun], Variant]
) -> Iterable[dict[Variant, TrackedRun]]:
    """For each label, one run of each variant."""
    labels: dict[str, dict[Variant, TrackedRun]] = defaultdict(dict)
    for run in _described_first(runs):
        variant = variant_of(run)
        labels[variant.label].setdefault(variant, run)
    return labels.values()


def _differing(settings: Iterable[Settings]) -> list[str]:
    every = list(settings)
    keys = {key for each in every for key in each}
    return sorted(key for key in keys if len({each.get(key) for each in every}) > 1)


def _with_differences(
    settings: Mapping[Variant, Settings], keys: Sequence[str]
) -> dict[Variant, tuple[str, ...]]:
    """What each variant's name says. Of many keys, only those that tell more variants apart."""

    def kinds(among: Sequence[str]) -> int:
        return len({tuple(own.get(key) for key in among) for own in settings.values()})

    if len(keys) > _ALL_NAMED:
        keys = [key for at, key in enumerate(keys) if kinds(keys[: at + 1]) > kinds(keys[:at])]
    return {
        variant: tuple(f"{key}={own[key]}" for key in keys if own.get(key) not in (None, UNSET))
        for variant, own in settings.items()
    }


def _separated(
    details: dict[Variant, tuple[str, ...]],
    meetings: Iterable[Sequence[Variant]],
    what: str,
    mark_of: Callable[[Variant], str],
) -> dict[Variant, tuple[str, ...]]:
    """Add a mark to variants that meet and whose visible settings are the same."""
    clashing = set()
    for met in meetings:
        alike = defaultdict(list)
        for variant in met:
            if variant in details:
                alike[details[variant]].append(variant)
        for variants in alike.values():
            if len(set(map(mark_of, variants))) > 1:
                clashing.update(variants)
    return details | {
        variant: (*details[variant], f"{what}={mark_of(variant)[:_SHORT_HASH] or 'unknown'}")
        for variant in clashing
    }


def _numbered(
    details: dict[Variant, tuple[str, ...]], meetings: Iterable[Sequence[Variant]]
) -> dict[Variant, tuple[str, ...]]:
    """Number the variants that nothing visible tells apart, as when MLflow cut a long value."""
    numbers = {variant: str(number) for number, variant in enumerate(details, 1)}
    return _separated(details, meetings, "variant", numbers.__getitem__)


def _written(label: str, details: tuple[str, ...]) -> str:
    return f"{label} ({', '.join(details)})" if details else label
