"""Results and errors across the worker's process boundary."""

import pytest

from mmspl.annotate.worker import Worker
from mmspl.errors import MissingInputError
from tests.assertions import raises_input_error


@pytest.fixture
def worker(tmp_path):
    with Worker('tests.annotate.worker_jobs', tmp_path / 'worker.log') as worker:
        yield worker


def ignore_progress(stage, fraction):
    pass


def test_worker_returns_result_and_progress(worker):
    events = []
    assert worker.run_job('add_numbers', lambda *event: events.append(event), 1, 2) == 3
    assert events == [('Adding', 0.5)]


def test_worker_preserves_error_type_code_location_and_option(worker):
    with raises_input_error('missing_file', location='a.h5', option='tracks') as caught:
        worker.run_job('raise_input_error', ignore_progress)
    assert type(caught.value) is MissingInputError
    detail = caught.value.diagnostics[1]
    assert (detail.code, detail.location) == ('missing_column', 'clicks.csv:1')


def test_worker_logs_unexpected_error_and_continues(worker, tmp_path):
    with raises_input_error('internal_error', 'KeyError', 'worker.log'):
        worker.run_job('raise_key_error', ignore_progress)
    assert 'unexpected_key' in (tmp_path / 'worker.log').read_text()
    assert worker.run_job('add_numbers', ignore_progress, 1, 2) == 3


def test_worker_reports_process_exit(worker):
    with raises_input_error('worker_died', 'worker.log'):
        worker.run_job('exit_process', ignore_progress)
