"""Helpers that create projects, run their servers and read their files."""

import csv
import http.client
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

from mmspl.annotate.project_settings import Settings
from mmspl.annotate.server import PageServer
from mmspl.annotate.session import open_session
from mmspl.fileio.results import Results, write_results
from tests.conftest import REPOSITORY_ROOT
from tests.video.rendering import draw_clock, make_frame_times, write_video

CLASSES_CSV = 'name,key,color\ngroom,g,#7fb2ec\nrear,r,#f5b759\n'


def write_project(directory, video_names=('a', 'b'), duration=8):
    """Write ``videos/``, whose frames encode their time, and ``project/`` with two classes."""
    for name in video_names:
        write_video(directory / 'videos' / f'{name}.mp4', draw_clock, make_frame_times(duration))
    (directory / 'project').mkdir()
    (directory / 'project/classes.csv').write_text(CLASSES_CSV)
    with open_session(directory / 'videos', directory / 'project', Settings()):
        pass  # This snapshots classes.csv, so that the page starts without a notice.


@contextmanager
def run_server(directory):
    """Yield a server with a ``session`` attribute that runs in a thread, without extraction."""
    with open_session(directory / 'videos', directory / 'project', Settings()) as session:
        server = PageServer(session)
        server.session = session
        session.catalog.measure_all_durations()
        thread = threading.Thread(target=server.run, args=[[server.listener]])
        thread.start()
        try:
            yield server
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@contextmanager
def spawn_annotate(directory, *arguments):
    """Yield a process of ``mmspl annotate``, with the ``url`` that it printed as an attribute."""
    command = [sys.executable, '-m', 'mmspl', 'annotate', 'videos', '--project', 'project']
    command += ['--no-browser', *arguments]
    environment = os.environ | {'PYTHONPATH': str(REPOSITORY_ROOT)}
    with subprocess.Popen(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE
    ) as process:
        try:
            matches = (re.match(r'Open (\S+)', line.decode()) for line in process.stdout)
            process.url = next(filter(None, matches))[1]
            yield process
        finally:
            process.kill()


def write_detections(directory, rows, recordings=None, **metadata):
    """Write (video, start, end, class, score) rows as the model's detections in a and b."""
    videos, starts, ends, class_names, scores = zip(*rows, strict=True)
    spans = list(zip(starts, ends, strict=True))
    detections = Results.from_columns(videos, spans, class_names, scores, all_videos=['a', 'b'])
    detections.durations = {'a': 8, 'b': 8}
    detections.recordings = recordings or {}
    metadata |= {'default_min_score': 0.5, 'classes': sorted({'groom', 'rear', *class_names})}
    write_results(directory / 'project/detections.json', detections, metadata)


def send_request(server, path, body=None, token=None, **headers):
    """Return the response, with a ``body`` attribute, to a GET or to a POST of ``body`` as JSON."""
    token = server.address.token if token is None else token
    method, content = ('GET', None) if body is None else ('POST', json.dumps(body))
    with closing(http.client.HTTPConnection('127.0.0.1', server.address.port)) as connection:
        connection.request(method, f'/{token}/{path}', content, headers)
        response = connection.getresponse()
        response.body = response.read()
    return response


def fetch_bytes(server, path):
    response = send_request(server, path)
    assert response.status == 200, response.body
    return response.body


def fetch_json(server, path):
    return json.loads(fetch_bytes(server, path))


def read_rows(directory, table_name='clicks'):
    """Return the rows of one of the project's CSV files, without the header."""
    with open(directory / 'project' / f'{table_name}.csv', encoding='utf-8-sig') as file:
        return [tuple(row) for row in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)][1:]
