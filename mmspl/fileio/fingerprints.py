"""A quick identity of a file by its content."""

import hashlib
from pathlib import Path

_FINGERPRINT_BLOCK_BYTES = 16384


def compute_file_fingerprint(path: Path) -> str:
    """Return the SHA-256 of a file's size and of blocks at its start, middle and end."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open('rb') as file:
        for offset in (0, size // 2, max(0, size - _FINGERPRINT_BLOCK_BYTES)):
            file.seek(offset)
            digest.update(file.read(_FINGERPRINT_BLOCK_BYTES))
    return digest.hexdigest()
