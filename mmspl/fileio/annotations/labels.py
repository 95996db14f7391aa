"""Resolution of label spellings, and filtering by label."""

from collections import defaultdict

import numpy as np

from mmspl.fileio.names import clean_text, normalize_label
from mmspl.formatting import format_names, format_suggestion
from mmspl.structures.array_types import BoolArray
from mmspl.structures.events import ANY_CLASS, NEGATIVE_PREFIX, parse_negative_label

from .name_column import NameColumn
from .options import to_name_list
from .records import NEGATIVE_PREFIX_PATTERN, Records


def resolve_labels(records: Records) -> None:
    """Apply ``rename_labels`` and ``single_label``, then unify the spellings of each label."""
    classes, is_negative = _apply_label_options(records)
    classes = _unify_spellings(records, classes, is_negative)
    # Each class has two possible labels: itself and its negative.
    labels = [*classes.names, *(NEGATIVE_PREFIX + name for name in classes.names)]
    label_ids = classes.ids + is_negative * len(classes.names)
    used_ids, new_ids = np.unique(label_ids, return_inverse=True)
    records.label = NameColumn([labels[label_id] for label_id in used_ids], new_ids)


def select_labels(records: Records) -> None:
    """Apply the ``labels`` option, keeping the negative annotations of the selected classes."""
    selected_labels = {
        normalize_label(label): label for label in to_name_list(records.options.labels)
    }
    if not selected_labels:
        return
    existing_keys = set(map(normalize_label, records.label.names))
    for key, label in selected_labels.items():
        if key not in existing_keys:
            records.add_error(
                f'no event has the label {label!r}.{format_suggestion(label, records.label.names)}',
                code='unknown_label',
                location=records.origin,
                option='labels',
            )
    # Rows without a label stay selected, so that they are reported.
    selected_keys = {'', ANY_CLASS, *selected_labels}

    def is_excluded(label: str) -> bool:
        return normalize_label(parse_negative_label(label) or label) not in selected_keys

    records.drop_rows(records.label.compute_mask(is_excluded), 'events with other labels')


def _is_spelling_significant(records: Records, label: str) -> bool:
    """Return whether "S" may differ from "s", as in a tool's vocabulary or for keyboard keys."""
    return records.has_label_vocabulary or len(label) == 1


def _apply_label_options(records: Records) -> tuple[NameColumn, BoolArray]:
    """Return each row's renamed class without a negative prefix, and the (N,) negative mask."""
    renames = records.options.rename_labels
    exact_keys = {clean_text(str(old_label)): old_label for old_label in renames}
    normalized_keys = {
        normalize_label(text): old_label
        for text, old_label in exact_keys.items()
        if not _is_spelling_significant(records, text)
    }
    default_label = str(records.options.single_label or '')
    if '' in records.label.names:
        records.mark_used('single_label')

    def rename_label(label: str) -> str:
        old_label = exact_keys.get(label, normalized_keys.get(normalize_label(label)))
        if old_label is None:
            return label
        records.mark_used(f'rename_labels={old_label}')
        return clean_text(str(renames[old_label]))

    def extract_class(label: str) -> str:
        if not NEGATIVE_PREFIX_PATTERN.match(label):
            return label
        return rename_label(NEGATIVE_PREFIX_PATTERN.sub('', label)) or ANY_CLASS

    labels = records.label.map_names(lambda label: rename_label(label) or default_label)
    return labels.map_names(extract_class), labels.compute_mask(NEGATIVE_PREFIX_PATTERN.match)


def _unify_spellings(records: Records, classes: NameColumn, is_negative: BoolArray) -> NameColumn:
    """Return the column with each class in the spelling that most positive events have."""
    counts = np.bincount(classes.ids[~is_negative], minlength=len(classes.names)).tolist()
    spellings = defaultdict(list)
    for _, name in sorted(zip(counts, classes.names, strict=True), reverse=True):
        spellings[normalize_label(name)].append(name)
    for canonical_name, *variants in spellings.values():
        if not variants:
            continue
        if _is_spelling_significant(records, canonical_name):
            records.add_error(
                f'the labels {format_names([canonical_name, *variants])} are too similar to '
                f'distinguish. Merge them or rename one, with `rename_labels={variants[0]}=NAME`.',
                code='ambiguous_labels',
                location=records.origin,
                option='rename_labels',
            )
        else:
            records.add_note(f'read {format_names(variants)} as {canonical_name!r}.')
    return classes.map_names(lambda name: spellings[normalize_label(name)][0])
