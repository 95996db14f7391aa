"""Export of detections as ELAN documents (EAF 3.0)."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from mmspl.fileio.names import clean_text
from mmspl.fileio.results.bouts import BoutsByClass

# ELAN drops the comment when it saves, so a file that the user has edited is not overwritten.
ELAN_SIGNATURE = '<?xml version="1.0" encoding="UTF-8"?>\n<!-- mmspl results -->\n'
# Other videos get the generic type. The system's table varies, and misreads .mts and .ts.
_MIME_TYPES = {
    '.mp4': 'video/mp4',
    '.m4v': 'video/mp4',
    '.mov': 'video/quicktime',
    '.mpg': 'video/mpeg',
    '.mpeg': 'video/mpeg',
    **dict.fromkeys(('.mts', '.m2ts', '.ts'), 'video/mp2t'),
}


def format_elan(
    bouts: BoutsByClass, video: str, video_path: Path | None, output_directory: Path
) -> str:
    """Return an EAF document with one tier per class.

    Args:
        bouts: The bouts of one video.
        video: The video's name, which serves as the media URL if ``video_path`` is None.
        video_path: The video file.
        output_directory: The directory of the document, for the relative media URL.
    """
    attributes = {
        'AUTHOR': '',
        'DATE': datetime.now().isoformat(timespec='seconds'),
        'FORMAT': '3.0',
        'VERSION': '3.0',
        'xmlns:xsi': 'http://www.w3.org/2001/XMLSchema-instance',
        'xsi:noNamespaceSchemaLocation': 'http://www.mpi.nl/tools/elan/EAFv3.0.xsd',
    }
    root = Element('ANNOTATION_DOCUMENT', attributes)
    header = SubElement(root, 'HEADER', MEDIA_FILE='', TIME_UNITS='milliseconds')
    header.append(_build_media_descriptor(video, video_path, output_directory))
    time_order = SubElement(root, 'TIME_ORDER')
    slot_times = _add_tiers(root, bouts)
    for number, time in sorted(enumerate(slot_times, 1), key=lambda slot: slot[1]):
        SubElement(time_order, 'TIME_SLOT', TIME_SLOT_ID=f'ts{number}', TIME_VALUE=str(time))
    SubElement(header, 'PROPERTY', NAME='lastUsedAnnotationId').text = str(len(slot_times) // 2)
    SubElement(root, 'LINGUISTIC_TYPE', LINGUISTIC_TYPE_ID='action', TIME_ALIGNABLE='true')
    ElementTree.indent(root)
    return f'{ELAN_SIGNATURE}{ElementTree.tostring(root, "unicode")}\n'


def _build_media_descriptor(video: str, video_path: Path | None, output_directory: Path) -> Element:
    media_path = clean_text(video) if video_path is None else video_path.absolute().as_posix()
    descriptor = Element(
        'MEDIA_DESCRIPTOR',
        MEDIA_URL=f'file:///{media_path.lstrip("/")}',
        MIME_TYPE=_MIME_TYPES.get(Path(media_path).suffix.lower(), 'video/*'),
    )
    if video_path is not None:
        with suppress(ValueError):  # On Windows, there is no relative path to another drive.
            relative_path = Path(os.path.relpath(video_path, output_directory))
            descriptor.set('RELATIVE_MEDIA_URL', f'./{relative_path.as_posix()}')
    return descriptor


def _add_tiers(root: Element, bouts: BoutsByClass) -> list[int]:
    """Append the tiers to ``root``, and return the times in ms of the slots ts1, ts2, ..."""
    slot_times: list[int] = []
    for label, class_bouts in bouts.items():
        tier = SubElement(root, 'TIER', LINGUISTIC_TYPE_REF='action', TIER_ID=clean_text(label))
        for bout in class_bouts:
            slot_times += [bout.start_ms, bout.end_ms]
            annotation = SubElement(
                SubElement(tier, 'ANNOTATION'),
                'ALIGNABLE_ANNOTATION',
                ANNOTATION_ID=f'a{len(slot_times) // 2}',
                TIME_SLOT_REF1=f'ts{len(slot_times) - 1}',
                TIME_SLOT_REF2=f'ts{len(slot_times)}',
            )
            SubElement(annotation, 'ANNOTATION_VALUE').text = clean_text(label)
    return slot_times
