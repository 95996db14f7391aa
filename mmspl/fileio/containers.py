"""Opening a media file with FFmpeg, restricted to local files in self-contained formats."""

from pathlib import Path
from typing import Any

import av

# FFmpeg detects the format by content. Without these whitelists, a playlist named clip.mp4 would
# make it open other files and hosts.
_CONTAINER_OPTIONS = {
    'format_whitelist': 'mov,matroska,avi,asf,flv,ogg,mpeg,mpegts,mxf,dv',
    'protocol_whitelist': 'file',
}
# Before version 19, which needs Python 3.11, PyAV raises on tags that are not UTF-8 by default.
_METADATA_OPTIONS: dict[str, Any] = (
    {'metadata_errors': 'replace'} if int(av.__version__.split('.')[0]) < 19 else {}
)


def open_container(path: Path) -> av.container.InputContainer:
    """Open a local media file for reading. A colon in its name is never parsed as a protocol."""
    return av.open(
        f'file:{path.absolute()}', container_options=_CONTAINER_OPTIONS, **_METADATA_OPTIONS
    )
