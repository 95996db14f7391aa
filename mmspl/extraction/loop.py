"""The loop that extracts the features of many recordings into a directory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mmspl.errors import InputError, MissingInputError
from mmspl.extraction.cache import FeatureCacheEntry
from mmspl.extraction.protocol import FeatureExtractor


@dataclass
class ExtractionResult:
    """The outcome for each recording.

    Attributes:
        written: Names of the recordings whose features were extracted.
        skipped: Names of the recordings whose features were up to date.
        errors: The error of each recording that failed, by name.
    """

    written: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    errors: dict[str, InputError] = field(default_factory=dict)

    @property
    def faults(self) -> list[str]:
        """The message of each error."""
        return [str(error) for error in self.errors.values()]

    def raise_errors(self) -> None:
        """Raise one ``InputError`` with the diagnostics of all failed recordings, if any."""
        if self.errors:
            raise InputError.from_diagnostics(
                diagnostic for error in self.errors.values() for diagnostic in error.diagnostics
            )


@dataclass(frozen=True)
class ExtractionPlan:
    """The recordings whose features are missing or outdated, in the order of extraction.

    Attributes:
        extractor: The extractor that processes them.
        paths: Their files, by name.
        snippet_counts: Their expected numbers of snippets, by name.
    """

    extractor: FeatureExtractor
    paths: Mapping[str, Path]
    snippet_counts: Mapping[str, int]

    @cached_property
    def total_snippet_count(self) -> int:
        """The expected number of snippets in all recordings."""
        return sum(self.snippet_counts.values())


@dataclass(frozen=True)
class ExtractionProgress:
    """A progress event. Each recording has one at its start and one at its end, even if it fails.

    Attributes:
        plan: All work of this run; the same object in each of its events.
        name: The current recording.
        fraction: The processed fraction of that recording, from 0 to 1.
        completed_snippet_count: Processed snippets of all recordings so far.
    """

    plan: ExtractionPlan
    name: str
    fraction: float
    completed_snippet_count: int

    @property
    def total_snippet_count(self) -> int:
        """The value of ``completed_snippet_count`` in the last event."""
        return self.plan.total_snippet_count


ProgressCallback = Callable[[ExtractionProgress], object]


def extract_features(
    paths: Mapping[str, Path],
    output_directory: Path,
    extractor: FeatureExtractor,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> ExtractionResult:
    """Write ``<name>.npy`` and its sidecar for each recording whose features are not up to date.

    An invalid recording does not stop the others.

    Args:
        paths: Video or track files, by name.
        output_directory: The feature directory, which is created if it does not exist.
        extractor: The extractor for this kind of file.
        overwrite: Also replace files that were not extracted from these recordings.
        progress: Called with each event. To cancel, raise anything but an ``InputError``.

    Returns:
        The names that were written or skipped, and the errors of the others.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    result = ExtractionResult()
    entries, snippet_counts = {}, {}
    for name, path in paths.items():
        with _record_error(result, name):
            timing = extractor.describe_timing(name, path)
            entry = FeatureCacheEntry(output_directory, name, path, timing)
            if entry.revalidate_features(extractor):
                result.skipped.append(name)
                continue
            entry.validate_replaceable(overwrite and extractor.can_overwrite(entry.stored_identity))
            snippet_counts[name] = extractor.count_snippets(name, path)
            entries[name] = entry

    plan = ExtractionPlan(extractor, {name: paths[name] for name in entries}, snippet_counts)
    reporter = _ProgressReporter(plan, progress)
    for name, entry in entries.items():
        reporter.start_recording(name)
        with _record_error(result, name):
            recording = extractor.extract_recording(name, paths[name], reporter.add_snippets)
            entry.write_features(recording, extractor.identity, extractor.stream_widths)
            result.written.append(name)
        reporter.finish_recording()
    return result


@contextmanager
def _record_error(result: ExtractionResult, name: str) -> Iterator[None]:
    """Record an error of one recording. Other OS errors, such as a full disk, affect all."""
    try:
        yield
    except InputError as error:
        result.errors[name] = error
    except FileNotFoundError as error:
        result.errors[name] = MissingInputError(
            'No such file.', code='missing_file', location=error.filename or name
        )


class _ProgressReporter:
    """Converts an extractor's snippet increments to progress events."""

    def __init__(self, plan: ExtractionPlan, callback: ProgressCallback | None) -> None:
        self._plan = plan
        self._callback = callback
        self._name = ''
        self._recording_snippet_count = 0
        self._completed_snippet_count = 0

    def start_recording(self, name: str) -> None:
        self._name = name
        self._recording_snippet_count = 0
        self.add_snippets(0)

    def add_snippets(self, increment: int) -> None:
        # The expected count comes from the file's header, and decoding may exceed it.
        expected_count = self._plan.snippet_counts[self._name]
        increment = min(increment, expected_count - self._recording_snippet_count)
        self._recording_snippet_count += increment
        self._completed_snippet_count += increment
        if self._callback:
            fraction = self._recording_snippet_count / expected_count
            self._callback(
                ExtractionProgress(self._plan, self._name, fraction, self._completed_snippet_count)
            )

    def finish_recording(self) -> None:
        self.add_snippets(self._plan.snippet_counts[self._name])
