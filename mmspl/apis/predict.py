"""Batched inference on many files, as ``mmspl predict`` does it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from torch import Tensor

from mmspl.apis.inference import collect_results, localize_batch

# isort: split
from mmaction.structures import ActionDataSample

from mmspl.apis.frame_scores import export_frame_scores, resolve_score_paths
from mmspl.errors import Diagnostic, ValidationReport
from mmspl.extraction.input_discovery import PredictionSource, find_prediction_sources
from mmspl.extraction.input_reader import InputReader, ModelInput
from mmspl.extraction.track_clock import find_tracked_video
from mmspl.fileio.directories import is_video
from mmspl.fileio.results import Results
from mmspl.models import PointLocalizer
from mmspl.structures import TimeBase

__all__ = ['predict']

MAX_BATCH_SNIPPETS = 4096


def predict(
    model: PointLocalizer,
    inputs: Iterable[str | Path],
    min_score: float | None = None,
    time_base: TimeBase | None = None,
    progress: Callable[[int, int], object] = lambda read_count, total_count: None,
    scores: str | Path | None = None,
) -> tuple[Results, list[Diagnostic]]:
    """Detect the actions in many files. An invalid input does not stop the others.

    Args:
        model: A localizer from ``init_localizer``.
        inputs: Videos, track files, feature files and directories of them.
        min_score: The score threshold; by default the model's. 0 keeps the whole ranked list.
        time_base: The time base of the features; by default that of their sidecars, or else of
            training. For tracks without a video, that of their frames, which is required.
        progress: Called with the number of recordings read so far, and their total number.
        scores: A directory in which to write each recording's per-frame scores as CSV.

    Returns:
        The detections, whose ``notes`` list the files that were skipped in directories; and the
        diagnostics of the inputs that could not be read.
    """
    reader = model.reader
    report = ValidationReport()
    sources = find_prediction_sources(inputs, reader, report)
    video_paths = {
        name: source
        for name, source in sources.items()
        if isinstance(source, Path) and is_video(source)
    }
    if video_paths and reader.accepts_videos and reader.spec.extractor:
        _ = reader.extractor  # Build it now, so that missing weights are reported only once.
    for name, source in sources.items():
        if not reader.track_extractor or not isinstance(source, Path):
            continue
        if video_path := find_tracked_video(source):
            video_paths[name] = video_path
    score_paths = resolve_score_paths(scores, list(sources)) if scores else {}

    def iter_samples() -> Iterator[ActionDataSample]:
        for batch in _iter_batches(reader, sources, time_base, report, progress):
            samples = []
            with report.collect_errors():
                samples = localize_batch(model, list(batch.values()), list(batch), min_score)
            for name, sample in zip(batch, samples, strict=False):
                if scores:
                    export_frame_scores(
                        sample, model.classes, video_paths.get(name), score_paths[name]
                    )
                yield sample

    results = collect_results(model, iter_samples())
    results.video_paths = video_paths
    results.meta['min_score'] = float(model.default_min_score if min_score is None else min_score)
    results.notes += [*report.notes, *_iter_validity_notes(results)]
    return results, report.errors


def _iter_validity_notes(results: Results) -> Iterator[str]:
    for name, recording in results.recordings.items():
        if recording.is_out_of_distribution:
            yield (
                f'{name!r} is out of distribution, so it has no detections: it is unlike the '
                'training recordings, or its actor is much smaller. Add points on such a recording '
                'and train again, or use `ignore_distribution`.'
            )
        elif intervals := recording.invalid_intervals:
            seconds = sum(end - start for start, end in intervals)
            yield (
                f'{name!r} has no usable input for {seconds:.1f} s, first at '
                f'{intervals[0][0]:.1f} s. That time does not count as observed.'
            )


def _iter_batches(
    reader: InputReader,
    sources: Mapping[str, PredictionSource],
    time_base: TimeBase | None,
    report: ValidationReport,
    progress: Callable[[int, int], object],
) -> Iterator[dict[str, ModelInput]]:
    """Yield inputs by name, in batches of up to ``MAX_BATCH_SNIPPETS``.

    A lazy input forms a batch of one, since reading it can still fail during the forward pass.
    """
    batch: dict[str, ModelInput] = {}
    batch_snippet_count = 0.0
    for index, (name, source) in enumerate(sources.items()):
        progress(index, len(sources))
        with report.collect_errors():
            model_input = reader(source, time_base, name)
            is_lazy = not isinstance(model_input.inputs, Tensor)
            snippet_count = math.inf if is_lazy else len(model_input.inputs)
            if batch and batch_snippet_count + snippet_count > MAX_BATCH_SNIPPETS:
                yield batch
                batch, batch_snippet_count = {}, 0
            batch[name] = model_input
            batch_snippet_count += snippet_count
    if batch:
        yield batch
    progress(len(sources), len(sources))
