"""Loading a dataset's annotations into one record per video.

Loading reports only what it cannot read or resolve. ``validation`` checks the result.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.annotations import read_points, read_ranges, read_segments
from mmspl.fileio.annotations.options import to_name_list
from mmspl.fileio.names import NameIndex, normalize_label, to_class_indices
from mmspl.fileio.per_video import PerVideoLookup
from mmspl.fileio.study_sheet import read_study_sheet
from mmspl.formatting import format_count, format_names, format_suggestion
from mmspl.structures import Points, Segments
from mmspl.structures.events import Events, parse_negative_label

from .annotation_assignment import assign_annotations
from .annotation_matching import (
    UNKNOWN_CLASS,
    EventKind,
    MatchedAnnotations,
    MatchedEvents,
    match_events,
)
from .config import AnnotationConfig
from .label_sets import read_label_set
from .paths import (
    PathSpec,
    resolve_option_paths,
    resolve_path,
    resolve_paths,
    resolve_per_video_value,
)
from .store import Store
from .time_typos import detect_time_typo
from .usable_time import drop_invalid_annotations, invalidate_anomalies
from .video_record import VideoRecord
from .video_selection import select_videos

EventsT = TypeVar('EventsT', bound=Events)


@dataclass(frozen=True)
class LoadedVideos:
    """The result of loading, before validation.

    Attributes:
        videos: The selected, readable videos with their annotations.
        classes: The class names.
        selected_names: The names of the selected videos, including unreadable ones.
        annotations: The events as they were read.
        retained: The same events, without those that start after the features end, if the config
            drops these.
    """

    videos: list[VideoRecord]
    classes: list[str]
    selected_names: list[str]
    annotations: MatchedAnnotations
    retained: MatchedAnnotations


class _AnnotationFiles(NamedTuple):
    """The contents of a dataset's annotation files; None if not configured or unreadable."""

    points: Points | None
    segments: Segments | None
    reviewed: Segments | None
    ignored: Segments | None


def load_videos(
    store: Store | None, config: AnnotationConfig, report: ValidationReport
) -> LoadedVideos:
    """Read the annotation files, select and measure the videos, and assign the annotations.

    Args:
        store: The source of the inputs. If it could not be opened, None: the annotation files are
            still read, so that their errors are reported too.
        config: The dataset's annotation settings.
        report: Receives errors, warnings and notes.

    Returns:
        Everything that could be loaded.
    """
    video_index = NameIndex(store.names) if store else None
    files = _read_annotation_files(config, video_index, report)
    classes = list(config.classes or _collect_class_names(files))
    if store is None or video_index is None:
        return LoadedVideos([], classes, [], MatchedAnnotations(), MatchedAnnotations())

    annotations = _match_files(files, store.names, classes, config)
    for matched in annotations.iter_files():
        report.notes += matched.events.notes
    names, background_names = select_videos(video_index, annotations, config, report)
    videos = _measure_videos(store, names, annotations, config, report)
    if config.study:
        with report.collect_errors():
            groups = read_study_sheet(
                resolve_path(config.study, config.data_root)
            ).get_split_groups(names)
            for video in videos:
                video.group = groups[video.name]
    retained = annotations
    if config.drops_late_events:
        retained = _drop_late_events(annotations, videos, report)
    assign_annotations(videos, retained, background_names, config, report)
    if not config.test_mode:
        invalidate_anomalies(videos, report)
        videos = drop_invalid_annotations(videos, report)
    return LoadedVideos(videos, classes, names, annotations, retained)


def resolve_cooccurrence_groups(
    groups: Sequence[Sequence[str]] | None, classes: Sequence[str], report: ValidationReport
) -> list[list[int]] | None:
    """Return the config key ``together`` as groups of sorted class indices; None if it is not set.

    Args:
        groups: Groups of the names of classes that can co-occur.
        classes: The dataset's class names.
        report: Receives an error for each unknown name, and for each group of one class.
    """
    if groups is None:
        return None
    index_groups = []
    for names in map(to_name_list, groups):
        indices = to_class_indices(names, classes, UNKNOWN_CLASS).tolist()
        for name, index in zip(names, indices, strict=True):
            if index == UNKNOWN_CLASS and classes:
                report.add_error(
                    f'`together` has the unknown class {name!r}.{format_suggestion(name, classes)}',
                    code='unknown_label',
                    option='together',
                )
        if len(set(indices)) < 2 and UNKNOWN_CLASS not in indices:
            report.add_error(
                f'Each group of `together` needs at least two classes, not {names}.',
                code='invalid_value',
                option='together',
            )
        index_groups.append(sorted(set(indices)))
    return index_groups


def _read_annotation_files(
    config: AnnotationConfig, video_index: NameIndex | None, report: ValidationReport
) -> _AnnotationFiles:
    def read_file(
        reader: Callable[..., EventsT], spec: PathSpec | None, options: Mapping[str, Any] | None
    ) -> EventsT | None:
        if spec:
            with report.collect_errors():
                paths = resolve_paths(spec, config.data_root)
                return reader(paths, resolve_option_paths(options, config.data_root), video_index)
        return None

    points = read_file(read_points, config.points, config.point_options)
    if not config.points and config.label_sets:
        with report.collect_errors():
            points = read_label_set(
                config.label_sets,
                config.label_set,
                config.data_root,
                config.label_seed,
                video_index,
            )
    return _AnnotationFiles(
        points=points,
        segments=read_file(read_segments, config.segments, config.segment_options),
        reviewed=read_file(read_ranges, config.reviewed, config.reviewed_options),
        ignored=read_file(read_ranges, config.ambiguous if config.ignore_ambiguous else None, None),
    )


def _collect_class_names(files: _AnnotationFiles) -> list[str]:
    """Return the sorted distinct labels. Where spellings differ, the points' spelling is used."""
    labels = [
        label
        for events in (files.segments, files.points)
        if events is not None
        for label in events.labels
        if not parse_negative_label(label)
    ]
    return sorted({normalize_label(label): label for label in labels}.values())


def _match_files(
    files: _AnnotationFiles,
    video_names: Sequence[str],
    classes: Sequence[str],
    config: AnnotationConfig,
) -> MatchedAnnotations:
    def match_file(events: Any, kind: EventKind) -> MatchedEvents | None:
        return None if events is None else match_events(events, kind, video_names, classes)

    points, negatives = (None, None) if files.points is None else files.points.split_negatives()
    point_kind = EventKind.SAMPLED_POINT if config.has_sampled_points else EventKind.POINT
    return MatchedAnnotations(
        points=match_file(points, point_kind),
        negatives=match_file(negatives, EventKind.NEGATIVE),
        segments=match_file(files.segments, EventKind.SEGMENT),
        reviewed=match_file(files.reviewed, EventKind.REVIEWED),
        ignored=match_file(files.ignored, EventKind.IGNORED),
    )


def _measure_videos(
    store: Store,
    names: Sequence[str],
    annotations: MatchedAnnotations,
    config: AnnotationConfig,
    report: ValidationReport,
) -> list[VideoRecord]:
    """Return the records of the readable videos, without annotations."""
    durations: dict[str, float] = {}
    for matched in annotations.iter_files():
        durations |= matched.events.durations
    if annotations.points:  # The durations in the points' files take precedence.
        durations |= annotations.points.events.durations
    if config.durations:
        with report.collect_errors():
            durations |= _read_durations(names, config, report)
    last_times: dict[str, float] = {}
    for matched in annotations.iter_actions():
        last_times |= matched.compute_last_times()

    with report.collect_errors():
        try:
            return store.measure_videos(names, durations, last_times, report)
        except InputError:
            # Mistyped times fit no feature layout. Infer the layout from the intended times, so
            # that validation can report the typo.
            typo = detect_time_typo(annotations.points.spans) if annotations.points else None
            if typo is None:
                raise
            intended = {name: float(typo.correct_times(time)) for name, time in last_times.items()}
            return store.measure_videos(names, durations, intended, report)
    return []


def _read_durations(
    names: Sequence[str], config: AnnotationConfig, report: ValidationReport
) -> dict[str, float]:
    """Return the seconds that the config key ``durations`` gives to the videos ``names``."""
    lookup = PerVideoLookup(resolve_per_video_value(config.durations, config.data_root), 'duration')
    durations = {name: seconds for name in names if (seconds := lookup(name))}
    if missing_names := [name for name in names if name not in durations]:
        listed_names = [name for name, value in lookup.values.items() if value is not None]
        message = (
            f'`durations` has no entry for {len(missing_names)} of '
            f'{format_count(len(names), "video")} ({format_names(missing_names, 3)}), so their '
            'feature lengths are not validated. It lists '
            f'{format_names(listed_names, 3) or "no video"}.'
        )
        # Both splits read the same file, which may be intended for only one of them.
        if durations or config.test_mode or lookup.has_records:
            report.warnings.append(message)
        else:
            report.add_error(message, code='missing_duration', option='durations')
    return durations


def _drop_late_events(
    annotations: MatchedAnnotations, videos: Sequence[VideoRecord], report: ValidationReport
) -> MatchedAnnotations:
    """Return the annotations without the points and segments that start after the features end."""
    end_times = {video.name: video.covered_duration for video in videos}

    def drop_events(matched: MatchedEvents | None) -> MatchedEvents | None:
        if matched is None:
            return None
        retained = matched.select_before(end_times)
        dropped_count = sum(
            len(matched.get_rows(name)) - len(retained.get_rows(name)) for name in end_times
        )
        if dropped_count:
            report.notes.append(
                f'Dropped {format_count(dropped_count, matched.kind.value)} after the end of the '
                'features.'
            )
        return retained

    return replace(
        annotations,
        points=drop_events(annotations.points),
        segments=drop_events(annotations.segments),
    )
