"""A draft of a paper's methods paragraph, from what a results file records."""

from collections import Counter

from mmspl.fileio.results import Results
from mmspl.fileio.results.agreement import MEASURES, Agreement
from mmspl.fileio.results.provenance import Provenance, get_provenance
from mmspl.formatting import format_count

_DIGEST_LENGTH = 12
_MAX_DESCRIBED_CLASSES = 10


def describe_methods(results: Results, min_score: float | None, agreement: Agreement | None) -> str:
    """Return the paragraph, or an empty string if the results record no provenance.

    Args:
        results: The detections.
        min_score: The score threshold in use.
        agreement: Their validation, if any.
    """
    provenance = get_provenance(results)
    if not provenance.version:
        return ''
    sentences = [_describe_model(results, provenance), _describe_input(results, provenance)]
    if min_score is not None:
        sentences.append(f'Detections with a score of at least {min_score:g} were counted.')
    recordings = [results.get_recording(video) for video in results.videos]
    if count := sum(bool(recording.invalid_intervals) for recording in recordings):
        sentences.append(
            f'Time without valid input was excluded in {format_count(count, "recording")}.'
        )
    if count := sum(recording.is_out_of_distribution for recording in recordings):
        sentences.append(
            f'We excluded {format_count(count, "recording")} unlike the training data.'
        )
    if results.sources is not None:
        counts = Counter(results.sources.tolist())
        sentences.append(
            f'Annotations overrode the model: of {format_count(len(results), "action")}, '
            f'{counts["segment"]:,} were annotated with both ends, '
            f'{counts["point"] + counts["point_only"]:,} with a point, and {counts["model"]:,} '
            'came from the model alone.'
        )
    if agreement and len(agreement.classes) <= _MAX_DESCRIBED_CLASSES:
        sentences.append(_describe_agreement(agreement))
    return ' '.join(filter(None, sentences))


def _describe_model(results: Results, provenance: Provenance) -> str:
    details = []
    if provenance.checkpoint_sha256:
        details.append(f'checkpoint SHA-256 {provenance.checkpoint_sha256[:_DIGEST_LENGTH]}')
    if provenance.seed is not None:
        details.append(f'seed {provenance.seed}')
    if provenance.training_version not in (None, provenance.version):
        details.append(f'trained with version {provenance.training_version}')
    suffix = f' ({", ".join(details)})' if details else ''
    return (
        f'Actions were detected in {format_count(len(results.videos), "recording")} with mmspl '
        f'{provenance.version}, by point-supervised temporal action localization{suffix}.'
    )


def _describe_input(results: Results, provenance: Provenance) -> str:
    extractor = provenance.extractor or {}
    kinds = [
        description
        for key, description in (
            ('tracks', 'features of pose tracks'),
            ('encoder', 'features of a video network'),
            ('tracking', 'motion features'),
        )
        if extractor.get(key)
    ]
    text = f'The input was {" and ".join(kinds) or "precomputed features"}'
    if provenance.snippet_seconds:
        text += f', one vector per {provenance.snippet_seconds:.3g} s'
    rates = [info.frame_rate for info in results.recordings.values() if info.frame_rate]
    if rates:
        limits = dict.fromkeys(f'{rate:.4g}' for rate in (min(rates), max(rates)))
        text += f', from recordings at {" to ".join(limits)} frames per second'
    return f'{text}.'


def _describe_agreement(agreement: Agreement) -> str:
    parts = []
    for entry in agreement.classes:
        values = [
            f'{measure} {pairs.r:.2f}'
            for measure in MEASURES
            if (pairs := getattr(entry, measure)).r is not None and pairs.unit == 'recording'
        ]
        if values:
            parts.append(f'{entry.name}: {", ".join(values)}')
    if not parts:
        return ''
    return (
        f'The {agreement.description} were compared with annotations in '
        f"{format_count(agreement.recording_count, 'recording')} (Pearson's r; {'; '.join(parts)})."
    )
