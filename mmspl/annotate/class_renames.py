"""Translating earlier class names, which models and other tabs still use, to the current ones."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmspl.active_learning.doubtful_detections import MISLABELS_KEY
from mmspl.annotate.schemas import PointRow, Rename
from mmspl.fileio.results import Results
from mmspl.structures.events import NEGATIVE_PREFIX

# The key under which the ``meta`` of detections stores how many renames preceded the training.
RENAME_COUNT_KEY = 'rename_count'


def apply_renames(name: str, renames: Iterable[Rename]) -> str:
    """Return the name that a class has after some renames.

    Args:
        name: Its name before them.
        renames: In chronological order.
    """
    for rename in renames:
        if name in rename:
            name = rename[name]
        elif name in rename.values():  # The class was removed, and another has taken its name.
            name += ' (removed)'
    return name


def update_stale_labels(
    rows: Iterable[PointRow], renames: Sequence[Rename], class_names: Collection[str]
) -> list[PointRow]:
    """Return rows in which each former name of a current class is replaced by its current name.

    Args:
        rows: Annotations.
        renames: All of the project's renames.
        class_names: The current classes, whose names are never replaced.
    """
    new_names = {
        old_name: new_name
        for index, rename in enumerate(renames)
        for old_name in rename
        if old_name not in class_names
        and (new_name := apply_renames(old_name, renames[index:])) in class_names
    }
    new_names |= {NEGATIVE_PREFIX + old: NEGATIVE_PREFIX + new for old, new in new_names.items()}
    return [row._replace(label=new_names.get(row.label, row.label)) for row in rows]


def rename_detected_classes(detections: Results, new_names: Mapping[str, str]) -> Results:
    """Return detections whose labels and metadata have other class names.

    Args:
        detections: A model's detections.
        new_names: The new name of each of its classes. One without an entry is dropped.
    """

    def rename_entries(entries: Iterable[dict]) -> list[dict]:
        return [
            entry | {'name': new_names[entry['name']]}
            for entry in entries
            if entry['name'] in new_names
        ]

    meta = dict(detections.meta)
    if 'class_metrics' in meta:
        meta['class_metrics'] = rename_entries(meta['class_metrics'])
    if agreement := meta.get('agreement'):
        meta['agreement'] = agreement | {'classes': rename_entries(agreement['classes'])}
    meta[MISLABELS_KEY] = [
        [*row[:-1], new_names[row[-1]]]
        for row in meta.get(MISLABELS_KEY, ())
        if row[-1] in new_names
    ]
    kept = detections.select_labels(
        np.array([name in new_names for name in detections.labels], bool)
    )
    labels = [new_names[name] for name in kept.labels]
    return replace(kept, labels=labels, meta=meta | {'classes': labels})
