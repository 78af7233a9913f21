"""Columns of text with a few values, which reach a model as one input of 0 or 1 for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require
from neuroevo.common.text import first_few
from neuroevo.data.dataset import Category
from neuroevo.data.files import cells

MOST_LABELS = 30


def find_labels(texts: np.ndarray) -> tuple[str, ...]:
    """The sorted labels of a category, or none if these are numbers, dates or free text."""
    import pandas as pd

    counts = pd.Series(texts[texts != ""]).value_counts()
    if not 2 <= len(counts) <= min(MOST_LABELS, counts.sum() / 3):
        return ()
    is_word = [
        label not in ("True", "False") and cells.kind_of(label) == "text" for label in counts.index
    ]
    # Mostly numbers makes a numeric column, whose odd cells are reported.
    return tuple(sorted(counts.index)) if counts[is_word].sum() > counts.sum() / 2 else ()


def expand_names(
    names: Sequence[str], labels: Sequence[tuple[str, ...]]
) -> tuple[tuple[str, ...], tuple[Category, ...]]:
    """A model's input names and categories, from its columns and the labels of each."""
    inputs: list[str] = []
    categories = []
    for name, own in zip(names, labels, strict=True):
        categories += [Category(name, own, len(inputs))] if own else []
        inputs += [f"{name}={label}" for label in own] or [name]
    return tuple(inputs), tuple(categories)


def source_columns(names: Sequence[str], categories: Sequence[Category]) -> dict[str, range]:
    """The columns behind a model's inputs, each with the numbers of the inputs that it gives."""
    columns = {name: range(number, number + 1) for number, name in enumerate(names)}
    for name, labels, first in categories:
        columns = {
            key: own for key, own in columns.items() if not 0 <= own[0] - first < len(labels)
        }
        columns[name] = range(first, first + len(labels))
    return dict(sorted(columns.items(), key=lambda pair: pair[1][0]))


def indicators(texts: np.ndarray, labels: Sequence[str]) -> Floats:
    """Rows x labels. The row of an empty cell or of another label is NaN."""
    matches = texts[:, None] == np.array(labels, object)
    return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)


def about_unseen(texts: np.ndarray, name: str, labels: Sequence[str]) -> str | None:
    """A sentence on the labels that training never met, if there are any."""
    if not (unseen := sorted(set(texts) - {"", *labels})):
        return None
    return (
        f"{name!r} holds {first_few([repr(label[:40]) for label in unseen])}, and the model knows "
        f"only {first_few([repr(label) for label in labels])}."
    )


def frame_labels(frame: Any) -> list[tuple[str, ...]]:
    """For each column of a DataFrame, its labels if it is a category."""
    columns = (frame.iloc[:, position] for position in range(frame.shape[1]))
    return [
        () if each.dtype.kind in "fiubmM" else find_labels(cells.label_texts(each))
        for each in columns
    ]


def with_indicators(values: Any, categories: Sequence[Category]) -> Any:
    """A DataFrame with each category's column replaced by its indicators, in the same place."""
    for name, labels, _ in categories:
        if name in getattr(values, "columns", ()):
            texts, place = cells.label_texts(values[name]), values.columns.get_loc(name)
            unseen = about_unseen(texts, name, labels)
            require(not unseen, f"{unseen} Leave those rows out, or train on some of them.")
            values = values.drop(columns=name)
            for offset, column in enumerate(indicators(texts, labels).T):
                values.insert(place + offset, f"{name}={labels[offset]}", column)
    return values
