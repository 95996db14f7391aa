"""Reader of ELAN documents (.eaf)."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from mmspl.errors import InputError
from mmspl.fileio.text import MAX_DEPTH

from .records import Records, parse_media_path, time_of

_AUDIO_SUFFIX_PATTERN = re.compile(r'\.(wav|mp3|m4a|flac|ogg)$', re.IGNORECASE)


class _TimeAlignment:
    """Looks up the time slots of a document's annotations."""

    def __init__(self, root: Element) -> None:
        self._slot_values = {
            slot.get('TIME_SLOT_ID'): slot.get('TIME_VALUE') for slot in root.iter('TIME_SLOT')
        }
        self._annotations = {
            annotation.get('ANNOTATION_ID'): annotation
            for annotation in root.iterfind('TIER/ANNOTATION/*')
        }
        # The elements of a symbolic subdivision are ordered, but have no times.
        self._subdivision_elements: set[Element | None] = set()
        for annotation in root.iterfind('TIER/ANNOTATION/*[@PREVIOUS_ANNOTATION]'):
            previous_annotation = self._annotations.get(annotation.get('PREVIOUS_ANNOTATION'))
            self._subdivision_elements.update([annotation, previous_annotation])

    def find_times(self, annotation: Element) -> list[str | None]:
        """Return the start and end in milliseconds, following references; None if unaligned."""
        for _ in range(MAX_DEPTH):
            if annotation in self._subdivision_elements:
                return [None, None]
            if annotation.tag != 'REF_ANNOTATION':
                slot_keys = ('TIME_SLOT_REF1', 'TIME_SLOT_REF2')
                return [self._slot_values[annotation.attrib[key]] for key in slot_keys]
            annotation = self._annotations[annotation.attrib['ANNOTATION_REF']]
        raise InputError('the annotation references form a cycle.', code='circular_reference')


def read(root: Element, records: Records) -> None:
    """Read every tier. A label is the annotation's value, or the name of a tier without values.

    Args:
        root: The ``ANNOTATION_DOCUMENT`` element.
        records: Receives the events and errors.
    """
    for header in root.iterfind('HEADER'):
        unit = header.get('TIME_UNITS', 'milliseconds')
        if unit != 'milliseconds':
            raise InputError(
                f'TIME_UNITS must be milliseconds, not {unit}.', code='unsupported_time_unit'
            )
    video, origin_ms = _select_media(root, records)
    alignment = _TimeAlignment(root)
    use_tier_names = records.options.columns.get('label', '').casefold() == 'tier'
    if use_tier_names:
        records.mark_used('columns=label')
    records.add_video(video)

    for tier in root.iter('TIER'):
        tier_name, annotations = tier.attrib['TIER_ID'], tier.findall('ANNOTATION/*')
        if not records.select_tier(tier_name, len(annotations)):
            continue
        tier_columns = dict(
            part=tier_name, annotator=tier.get('ANNOTATOR', ''), subject=tier.get('PARTICIPANT', '')
        )
        labels = [annotation.findtext('ANNOTATION_VALUE', '').strip() for annotation in annotations]
        if use_tier_names or not any(labels) or records.kind == 'ranges':
            labels = [tier_name] * len(labels)
        for annotation, label in zip(annotations, labels, strict=True):
            line_number = int(annotation.attrib['_line'])
            with records.reading(line_number):
                times_ms = alignment.find_times(annotation)
                _validate_annotation(tier_name, times_ms, label or records.options.single_label)
                start, end = ((time_of(time) + origin_ms) / 1000 for time in times_ms)
                records.add(line_number, video, label, start, end=end, **tier_columns)


def _validate_annotation(tier_name: str, times_ms: list[str | None], label: str | None) -> None:
    if None in times_ms:
        raise InputError(
            f'an annotation in the tier {tier_name!r} is not aligned with the video. Align it in '
            'ELAN, or select other tiers with `tiers=NAME`.',
            code='unaligned_annotation',
            option='tiers',
        )
    if not label:
        raise InputError(
            f'the annotation has no value, although others in the tier {tier_name!r} have one. '
            'Add it or, if the tier names are the classes, use `columns=label=tier`.',
            code='missing_label',
            option='columns',
        )


def _select_media(root: Element, records: Records) -> tuple[str, float]:
    """Return the first linked video, or else audio file, and its time origin in milliseconds."""
    descriptors = sorted(root.iterfind('HEADER/MEDIA_DESCRIPTOR'), key=_is_audio)
    if not descriptors:
        return records.add_implicit_video(Path(records.source).stem, 'links no media'), 0
    descriptor, *other_descriptors = descriptors
    other_video_count = sum(not _is_audio(other) for other in other_descriptors)
    records.skipped_counts['linked videos after the first'] += other_video_count
    url = descriptor.get('MEDIA_URL') or descriptor.attrib['RELATIVE_MEDIA_URL']
    return parse_media_path(url), time_of(descriptor.get('TIME_ORIGIN', 0))


def _is_audio(descriptor: Element) -> bool:
    if descriptor.get('MIME_TYPE', '').startswith('audio'):
        return True
    return _AUDIO_SUFFIX_PATTERN.search(descriptor.get('MEDIA_URL', '')) is not None
