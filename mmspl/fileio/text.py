"""Loading of text, JSON and XML, with limits on size and nesting."""

import codecs
import gzip
import io
import json
import re
import zlib
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from mmspl.errors import InputError

MAX_BYTES = 512 << 20
MAX_DEPTH = 100

_GZIP_MAGIC = b'\x1f\x8b'


def read_bytes(path: str | Path) -> bytes:
    """Return the content of a file.

    Raises:
        InputError: If the file is unreadable, blank, or larger than ``MAX_BYTES``.
    """
    size_error = InputError(
        f'the file exceeds the limit of {MAX_BYTES >> 20} MiB.',
        code='file_too_large',
        location=path,
    )
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise size_error
        with open(path, 'rb') as file:
            data = file.read(MAX_BYTES + 1)  # A pipe reports no size, so the read is bounded too.
    except OSError as error:
        code = 'missing_file' if isinstance(error, FileNotFoundError) else 'unreadable_file'
        raise InputError(f'{error.strerror}.', code=code, location=path) from None
    if len(data) > MAX_BYTES:
        raise size_error
    if not data or data.isspace():
        raise InputError('the file is empty.', code='empty_file', location=path)
    return data


def decompress_gzip(data: bytes, source: str) -> bytes:
    """Return gzip data decompressed, and any other data unchanged.

    Args:
        data: A file's content.
        source: The file's path, for errors.
    """
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f'the gzip file is truncated or corrupt ({error}).',
            code='corrupt_file',
            location=source,
        ) from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f'the decompressed file exceeds the limit of {MAX_BYTES >> 20} MiB.',
            code='file_too_large',
            location=source,
        )
    return data


def decode_text(
    data: bytes, source: str, encoding: str | None = None, has_encoding_option: bool = False
) -> str:
    """Return decoded text without a byte order mark.

    Args:
        data: A file's content.
        source: The file's path, for errors.
        encoding: The codec. By default UTF-8, UTF-16 or UTF-32 is detected.
        has_encoding_option: Whether the ``encoding`` option applies to this file, so that the
            error can suggest it.
    """
    try:
        return codecs.decode(data, encoding or json.detect_encoding(data)).lstrip('\ufeff')
    except UnicodeDecodeError as error:
        line_number = data.count(b'\n', 0, error.start) + 1
        remedy = 'Save it as UTF-8 (in Excel: "CSV UTF-8")'
        if has_encoding_option:
            remedy += ', or set its encoding, as in `encoding=cp1252`'
        raise InputError(
            f'the file is not {(encoding or error.encoding).upper()} text. {remedy}.',
            code='invalid_encoding',
            location=f'{source}:{line_number}',
            option='encoding' if has_encoding_option else None,
        ) from None


def is_json(text: str, source: str) -> bool:
    """Return whether a file is intended as JSON, valid or not.

    Args:
        text: The file's content. A table title such as ``[draft]`` does not count as JSON.
        source: The file's path.
    """
    return bool(re.match(r'\s*(\{|\[\s*[\[\]{"\d])', text)) or source.lower().endswith('.json')


def load_json(path: str | Path) -> Any:
    """Return the value in a JSON file."""
    return parse_json(decode_text(read_bytes(path), str(path)), str(path))


def parse_json(text: str, source: str) -> Any:
    """Return the value of a JSON text.

    Args:
        text: The JSON.
        source: The file's path, for errors.

    Raises:
        InputError: If the JSON is invalid, or repeats a key with different values.
    """

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            for key, value in pairs:
                if value is not members[key] and value != members[key]:
                    raise InputError(
                        f'the key {key!r} occurs twice in one object.',
                        code='duplicate_key',
                        location=source,
                    )
        return members

    try:
        return json.loads(text, object_pairs_hook=build_object)
    except json.JSONDecodeError as error:
        excerpt = text[error.pos : error.pos + 20]
        context = f'before {excerpt!r}.' if excerpt else 'where the file ends. It may be truncated.'
        raise InputError(
            f'invalid JSON: {error.msg} at column {error.colno}, {context}',
            code='invalid_json',
            location=f'{source}:{error.lineno}',
        ) from None
    except RecursionError:
        raise InputError(
            'the JSON is nested too deeply to parse.', code='nesting_too_deep', location=source
        ) from None
    except InputError:
        raise
    except ValueError:  # Python limits the number of digits in an integer.
        raise InputError(
            'the JSON contains a number with thousands of digits.',
            code='number_too_long',
            location=source,
        ) from None


def parse_xml(data: bytes, source: str) -> Element:
    """Return the root of an XML document, with each element's line number in attribute ``_line``.

    Args:
        data: The document.
        source: The file's path, for errors.

    Raises:
        InputError: If the XML is invalid, exceeds ``MAX_DEPTH``, or declares entities.
    """
    parser = expat.ParserCreate()
    builder = TreeBuilder()
    depth = 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise InputError(
                f'the XML exceeds the limit of {MAX_DEPTH} nesting levels.',
                code='nesting_too_deep',
                location=source,
            )
        builder.start(tag, {**attributes, '_line': str(parser.CurrentLineNumber)})

    def finish_element(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def reject_declaration(*_: object) -> None:
        raise InputError(
            'XML entity and attribute declarations are not allowed, because they can expand '
            'without limit.',
            code='forbidden_xml_declaration',
            location=f'{source}:{parser.CurrentLineNumber}',
        )

    parser.StartElementHandler = start_element
    parser.EndElementHandler = finish_element
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = reject_declaration
    try:
        parser.Parse(data, True)
    except InputError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise InputError(
            f'invalid XML: {error}.',
            code='invalid_xml',
            location=f'{source}:{parser.CurrentLineNumber}',
        ) from None
    return builder.close()
