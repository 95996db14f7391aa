"""The HTTP API and the page's static files. Requests identify a video by name, never by path."""

import json
import math
import shutil
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from mmspl import visualization
from mmspl.active_learning.doubtful_detections import LabeledInterval
from mmspl.annotate.exports import write_export
from mmspl.annotate.importing import ImportPlan, plan_import
from mmspl.annotate.page_errors import IMPORT_CONTROLS, reword_options
from mmspl.annotate.schemas import Edit
from mmspl.annotate.session import Session
from mmspl.errors import InputError
from mmspl.fileio.annotations.event_times import MAX_SECONDS
from mmspl.fileio.results import encode_file_name
from mmspl.fileio.text import MAX_BYTES

if TYPE_CHECKING:
    from mmspl.active_learning.uncertainty_sampling import VideoInterval

# Converts an error, or its message, to the text that the page displays.
ErrorFormatter = Callable[[object], str]


class RequestHandler:
    """One API request. Each route runs in a thread, and returns a response or a value for JSON.

    Args:
        session: The open project.
        request: The request, for its query parameters.
        body: The request's body.
    """

    def __init__(self, session: Session, request: Request, body: bytes) -> None:
        self._session = session
        self._query = request.query_params
        self._body = body

    def get_state(self) -> dict[str, Any]:
        """Return the session's state, for the client's ``revision`` and ``catalog_revision``."""
        return self._session.poll_state(
            self._query.get('revision'), self._query.get('catalog_revision')
        )

    def apply_edit(self) -> tuple[str | None, str]:
        """Save the edit in the body, and return the revisions before and after it."""
        try:
            edit = msgspec.json.decode(self._body, type=Edit)
        except msgspec.DecodeError as error:
            raise InputError(f'This edit cannot be saved: {error}.', code='invalid_edit') from None
        return self._session.project.apply_edit(edit)

    def parse_import(self) -> ImportPlan:
        """Return the edit that would import the body, an annotation file called ``name``."""
        session = self._session
        options: dict[str, Any] = {key: self._query.get(key) or None for key in IMPORT_CONTROLS}
        if options['fps']:
            options['fps'] = self._parse_number('fps')
        mark_reviewed = 'reviewed' in self._query
        with tempfile.TemporaryDirectory(dir=session.paths.cache) as upload_directory:
            path = Path(upload_directory, encode_file_name(self._query.get('name') or 'file'))
            path.write_bytes(self._body)
            try:
                return plan_import(path, options, session.project, session.catalog, mark_reviewed)
            except InputError as error:
                local_error = _strip_upload_directory(error, path)
                raise reword_options(local_error, IMPORT_CONTROLS) from None

    def remove_notice(self) -> None:
        """Remove the notice whose text is the body."""
        notice = self._body.decode(errors='replace')
        if notice in self._session.project.notices:
            self._session.project.notices.remove(notice)

    def prepare_playback(self) -> dict[str, Any]:
        """Start to make ``video`` playable, at a low priority if ``prefetch`` is set."""
        prioritize = 'prefetch' not in self._query
        return self._session.catalog.prepare_playback(self._get_video_name(), prioritize)

    def get_video(self) -> Response:
        """Return the playable file of ``video``, with support for range requests."""
        return FileResponse(self._resolve_playable_path())

    def get_thumbnail(self) -> Response:
        """Return a JPEG of a frame of ``video`` between ``earliest`` and ``time``."""
        time = self._parse_number('time')
        earliest_time = self._parse_number('earliest')
        path = self._resolve_playable_path()
        jpeg = self._session.previews.render_thumbnail(path, time, earliest_time)
        return Response(jpeg, media_type='image/jpeg')

    def get_frame_times(self) -> list[float]:
        """Return the frame times of ``video`` that cover ``start`` to ``end``."""
        start = self._parse_number('start')
        end = self._parse_number('end')
        return self._session.previews.read_frame_times(self._resolve_playable_path(), start, end)

    def start_training(self) -> None:
        """Start to train in the background."""
        self._session.training.start_training()

    def cancel_training(self) -> None:
        """Cancel training, and keep the previous model."""
        self._session.training.cancel_run()

    def get_model_summary(self) -> dict[str, Any]:
        """Return the model's validation, and the videos that it cannot judge."""
        return self._session.describe_model()

    def count_results(self) -> tuple[int, int]:
        """Return the number of rows of the results, and of those that have an annotation."""
        merged = self._session.detections.load_merged_results()
        assert merged.sources is not None
        return len(merged), int((merged.sources != 'model').sum())

    def get_video_results(self) -> dict[str, Any]:
        """Return the rows of the results in ``video``, and its unobserved time."""
        return self._session.describe_video_results(self._get_video_name())

    def get_suggested_intervals(self) -> list['VideoInterval']:
        """Return the intervals to annotate next."""
        return self._session.get_suggested_intervals()

    def get_doubtful_detections(self) -> list[LabeledInterval]:
        """Return the detections to check next."""
        return self._session.rank_doubtful_detections()

    def download_export(self) -> Response:
        """Return the export called ``name``, whose temporary file is deleted after sending."""
        name = self._query.get('name', '')
        output_directory = Path(tempfile.mkdtemp(prefix='mmspl-'))
        try:
            path = write_export(name, self._session, output_directory)
        except BaseException:
            shutil.rmtree(output_directory)
            raise
        cleanup = BackgroundTask(shutil.rmtree, output_directory)
        return FileResponse(path, filename=name, background=cleanup)

    def _get_video_name(self) -> str:
        name = self._query.get('video', '')
        if name not in self._session.catalog.video_paths:
            raise HTTPException(HTTPStatus.NOT_FOUND, 'The project has no such video.')
        return name

    def _resolve_playable_path(self) -> Path:
        path = self._session.catalog.resolve_playable_path(self._get_video_name())
        if path is None or not path.is_file():
            raise HTTPException(HTTPStatus.NOT_FOUND, 'The video is not ready, or is missing.')
        return path

    def _parse_number(self, parameter: str) -> float:
        try:
            value = float(self._query.get(parameter, ''))
        except ValueError:
            value = math.nan
        if not abs(value) <= MAX_SECONDS:
            raise InputError(
                f'The parameter {parameter!r} must be a number within ±{MAX_SECONDS:g}.',
                code='invalid_value',
            )
        return value


# The HTTP method, the path below api/, and the handler.
_API_ROUTES: tuple[tuple[str, str, Callable[[RequestHandler], Any]], ...] = (
    ('GET', 'state', RequestHandler.get_state),
    ('POST', 'edit', RequestHandler.apply_edit),
    ('POST', 'import', RequestHandler.parse_import),
    ('POST', 'dismiss', RequestHandler.remove_notice),
    ('POST', 'prepare', RequestHandler.prepare_playback),
    ('GET', 'video', RequestHandler.get_video),
    ('GET', 'thumbnail', RequestHandler.get_thumbnail),
    ('GET', 'frames', RequestHandler.get_frame_times),
    ('POST', 'train', RequestHandler.start_training),
    ('POST', 'cancel', RequestHandler.cancel_training),
    ('GET', 'model-summary', RequestHandler.get_model_summary),
    ('GET', 'result-counts', RequestHandler.count_results),
    ('GET', 'video-results', RequestHandler.get_video_results),
    ('GET', 'suggested-intervals', RequestHandler.get_suggested_intervals),
    ('GET', 'doubtful-detections', RequestHandler.get_doubtful_detections),
    ('GET', 'download', RequestHandler.download_export),
)


def create_app(session: Session, format_error: ErrorFormatter = str) -> Starlette:
    """Return the application with the API below ``api/`` and the page's files.

    Args:
        session: The open project.
        format_error: Formats the errors in the state and in error responses.
    """

    def encode_value(value: object) -> Any:
        return format_error(value) if isinstance(value, InputError) else msgspec.to_builtins(value)

    async def handle_request(method: Callable[[RequestHandler], Any], request: Request) -> Response:
        handler = RequestHandler(session, request, await _read_body(request))
        result = await run_in_threadpool(method, handler)
        if isinstance(result, Response):
            return result
        return Response(json.dumps(result, default=encode_value), media_type='application/json')

    routes: list[BaseRoute] = [
        Route(f'/api/{path}', partial(handle_request, method), methods=[http_method])
        for http_method, path, method in _API_ROUTES
    ]
    shared_directory = Path(visualization.__file__).with_name('page') / 'shared'
    routes.append(Mount('/shared', StaticFiles(directory=shared_directory)))
    routes.append(Mount('/', StaticFiles(directory=Path(__file__).with_name('page'), html=True)))
    handle_expected_error = partial(_handle_expected_error, format_error)
    return Starlette(
        routes=routes,
        exception_handlers={
            InputError: handle_expected_error,
            OSError: handle_expected_error,
            Exception: _handle_unexpected_error,
        },
    )


async def _read_body(request: Request) -> bytes:
    """Return a body of at most ``MAX_BYTES``. A chunked one declares no length."""
    error = InputError(
        f'The request exceeds the limit of {MAX_BYTES >> 20} MiB.', code='request_too_large'
    )
    if int(request.headers.get('content-length', 0)) > MAX_BYTES:
        raise error
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise error
    return bytes(body)


def _strip_upload_directory(error: InputError, path: Path) -> InputError:
    """Return the error with the uploaded file's name in place of its temporary path."""
    return InputError.from_diagnostics(
        replace(
            diagnostic,
            message=diagnostic.message.replace(str(path), path.name),
            location=diagnostic.location and diagnostic.location.replace(str(path), path.name),
        )
        for diagnostic in error.diagnostics
    )


def _handle_expected_error(
    format_error: ErrorFormatter, request: Request, error: Exception
) -> Response:
    """Respond with 400, after which the page drops an edit, or 503, after which it retries."""
    if isinstance(error, InputError):
        status, code = HTTPStatus.BAD_REQUEST, error.code
    else:
        status, code = HTTPStatus.SERVICE_UNAVAILABLE, 'os_error'
    message = format_error(getattr(error, 'strerror', None) or error)
    body = message.encode(errors='backslashreplace')
    return PlainTextResponse(body, status, headers={'X-Error-Code': code})


def _handle_unexpected_error(request: Request, error: Exception) -> Response:
    if not isinstance(error, ClientDisconnect):
        traceback.print_exception(error)
    return PlainTextResponse(
        f'mmspl failed with {error!a:.200}. Its terminal shows the traceback.',
        HTTPStatus.INTERNAL_SERVER_ERROR,
    )
