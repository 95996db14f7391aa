"""The console output of ``mmspl init``. Importing this module imports torch."""

from collections.abc import Sequence

from typing_extensions import override

from mmspl.apis.init import InitListener
from mmspl.cli.messages import render_flags
from mmspl.extraction import ExtractionProgress, ProgressCallback


class PrintingInitListener(InitListener):
    """Prints the notes and the summary of the data to standard output.

    Args:
        progress_bar: Displays the progress of an extraction.
    """

    def __init__(self, progress_bar: ProgressCallback) -> None:
        self._progress_bar = progress_bar

    @override
    def on_notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            print(f'note: {render_flags(note)}')

    @override
    def on_extraction_progress(self, progress: ExtractionProgress) -> None:
        self._progress_bar(progress)

    @override
    def on_summary(self, lines: Sequence[str]) -> None:
        print(render_flags('\n'.join(lines)))
