"""Results files: ActivityNet JSON, CSV, WebVTT, ELAN and BORIS."""

from .reading import is_results_file, read_results
from .recording_info import RecordingInfo
from .results import Results
from .writing import (
    encode_file_name,
    validate_results_path,
    write_metrics,
    write_results,
    write_segments,
)

__all__ = [
    'RecordingInfo',
    'Results',
    'encode_file_name',
    'is_results_file',
    'read_results',
    'validate_results_path',
    'write_metrics',
    'write_results',
    'write_segments',
]
