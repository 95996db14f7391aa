"""The stored form of a validation: how well per-recording measures agree with a reference."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from mmspl import __version__
from mmspl.errors import InputError
from mmspl.fileio.outputs import write_json
from mmspl.fileio.text import decode_text, read_bytes

AGREEMENT_SIGNATURE = '{\n  "version": "mmspl validation'
MEASURES = ('count', 'duration', 'latency')

Verdict = Literal['reliable', 'unreliable', 'unchecked']


# The field names of these structs are keys of the file.
class MeasureAgreement(msgspec.Struct, kw_only=True):
    """N paired values of one measure, and their statistics. An undefined statistic is None.

    Attributes:
        unit: What each pair describes.
        videos: The recording of each pair.
        reference: The reference's values.
        values: The values under test.
        r: Pearson's correlation.
        concordance: Lin's concordance correlation, which also penalizes bias and scale.
        bias: The mean of ``values - reference``.
        limits: The 95% limits of agreement: ``bias`` minus and plus 1.96 standard deviations.
        verdict: Whether the measure can be used.
    """

    unit: Literal['recording', 'segment'] = 'recording'
    videos: list[str]
    reference: list[float]
    values: list[float]
    r: float | None = None
    concordance: float | None = None
    bias: float | None = None
    limits: tuple[float, float] | None = None
    verdict: Verdict = 'unchecked'

    def __post_init__(self) -> None:
        if not len(self.videos) == len(self.reference) == len(self.values):
            raise ValueError('videos, reference and values must have the same length')


class ClassAgreement(msgspec.Struct, kw_only=True):
    """The agreement of one class.

    Attributes:
        name: The class name.
        count: The number of bouts.
        duration: Their total seconds; or the seconds of single annotated segments.
        latency: Seconds to the first of them.
        frame_f1: F1 over time, in the recordings whose instances are all annotated segments.
        segment_count: The number of annotated segments in the reference.
    """

    name: str
    count: MeasureAgreement
    duration: MeasureAgreement
    latency: MeasureAgreement
    frame_f1: float | None = None
    segment_count: int = 0


class Agreement(msgspec.Struct, kw_only=True):
    """The agreement of each class.

    Attributes:
        classes: One entry for each class.
        recording_count: The number of recordings that were compared.
        description: What was compared, as a noun phrase.
        checkpoint_sha256: The digest of the validated model's file, where known.
        notes: What was excluded or assumed.
    """

    classes: list[ClassAgreement]
    recording_count: int
    description: str = 'detections'
    checkpoint_sha256: str | None = None
    notes: list[str] = []

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> 'Agreement':
        """Return the agreement that ``to_dict`` serialized."""
        return msgspec.convert(values, cls)

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values, which results store under the ``meta`` key ``agreement``."""
        return msgspec.to_builtins(self)


def write_agreement(path: str | Path, agreement: Agreement) -> None:
    """Write a validation file.

    Args:
        path: A JSON file.
        agreement: Its content.
    """
    write_json(path, {'version': f'mmspl validation {__version__}', **agreement.to_dict()})


def read_agreement(path: str | Path) -> Agreement:
    """Read a file of ``write_agreement``, and raise ``InputError`` for any other file."""
    try:
        return msgspec.json.decode(decode_text(read_bytes(path), str(path), None), type=Agreement)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f'the file is not the output of "mmspl validate": {error}.',
            code='malformed_file',
            location=path,
            option='validation',
        ) from None
