"""Rewording the errors of annotation readers for the page, which has controls but no options."""

import re
from collections.abc import Mapping
from dataclasses import replace

from mmspl.errors import OPTION_REFERENCE, InputError

# The labels in the import dialog, by the option that each control sets.
IMPORT_CONTROLS = {
    'intervals': 'Intervals in it are',
    'unit': 'Its times are',
    'fps': 'Frames per second',
}
# Values that a message names, as the dialog's menus display them.
_VALUE_LABELS = {
    'keep': 'whole actions',
    'start': 'clicks at their start',
    'center': 'clicks at their center',
    'end': 'clicks at their end',
    'skip': 'left out',
    'ms': 'milliseconds',
}
_SENTENCE_BOUNDARY = re.compile(r'(?<=[.?])\s+(?=[A-Z`])')


def reword_options(error: InputError, controls: Mapping[str, str]) -> InputError:
    """Return an error that names controls in place of options, and omits all other remedies.

    Args:
        error: An error of a reader.
        controls: The label of each control that the user can reach, by option name.
    """

    def render_option(match: re.Match[str]) -> str:
        label, value = controls.get(match['name']), match['value']
        if label is None:
            return match['name']
        if not value or value.isupper():  # A placeholder, such as RATE.
            return f'“{label}”'
        return f'“{label}: {_VALUE_LABELS.get(value, value)}”'

    def is_applicable(sentence: str) -> bool:
        return all(match['name'] in controls for match in OPTION_REFERENCE.finditer(sentence))

    def reword_message(message: str) -> str:
        # The page takes one frame rate, and no file of them.
        message = re.sub(r', or `fps=FILE`.*?\.(?= [A-Z]|$)', '.', message)
        cause, *remedies = _SENTENCE_BOUNDARY.split(message)
        sentences = [cause]
        for remedy in remedies:
            # Of "Do this, or use `option`", the first alternative still applies.
            candidates = remedy, remedy.partition(', or ')[0].rstrip('.') + '.'
            sentences += list(filter(is_applicable, candidates))[:1]
        if remedies and len(sentences) == 1:
            sentences.append('Edit the file to resolve this.')
        return OPTION_REFERENCE.sub(render_option, ' '.join(sentences))

    return InputError.from_diagnostics(
        replace(diagnostic, message=reword_message(diagnostic.message))
        for diagnostic in error.diagnostics
    )
