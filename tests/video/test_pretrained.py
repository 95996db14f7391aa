"""Downloads of weights, from a loopback server that simulates each failure mode."""

import hashlib
import io
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

from mmspl.upstream import load_weights
from mmspl.video import pretrained
from tests.assertions import raises_input_error


def serialize_weights(value):
    buffer = io.BytesIO()
    torch.save({'weight': torch.full((1000,), value)}, buffer)
    return buffer.getvalue()


CONTENT = serialize_weights(1.0)
TRUNCATED_CONTENT = CONTENT[:2000]
BODY_BY_FAILURE = {
    None: CONTENT,
    'truncated': TRUNCATED_CONTENT,
    'truncated_without_length': TRUNCATED_CONTENT,
    'stalled': TRUNCATED_CONTENT,
    'bit_error': CONTENT[:2000] + b'x' + CONTENT[2001:],
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A server at ``server.url`` whose response depends on ``server.failure``."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            failure = self.server.failure
            self.send_response(200)
            if failure != 'truncated_without_length':
                self.send_header('Content-Length', str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(BODY_BY_FAILURE[failure])
            if failure == 'stalled':
                time.sleep(2)

    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    with ThreadingHTTPServer(('127.0.0.1', 0), Handler) as http_server:
        http_server.failure = None
        http_server.url = f'http://127.0.0.1:{http_server.server_port}'
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield http_server
        http_server.shutdown()


@pytest.mark.parametrize(
    ('failure', 'filename', 'code', 'values'),
    [
        ('truncated', 'w.pth', 'download_failed', []),
        ('truncated_without_length', 'w-20221013.pth', 'corrupt_checkpoint', []),
        ('stalled', 'w.pth', 'download_failed', ['timed out']),
        (
            'bit_error',
            f'w-{hashlib.sha256(CONTENT).hexdigest()[:16]}.pth',
            'download_failed',
            ['SHA-256'],
        ),
    ],
)
def test_failed_download_is_not_cached(
    tmp_path, server, monkeypatch, failure, filename, code, values
):
    url = f'{server.url}/{filename}'
    server.failure = failure
    with monkeypatch.context() as patch, raises_input_error(code, filename, *values):
        if failure == 'stalled':
            patch.setattr('mmspl.upstream.weights.DOWNLOAD_TIMEOUT_SECONDS', 0.3)
        load_weights(url)
    assert not list(tmp_path.glob('hub/checkpoints/*'))
    server.failure = None
    assert load_weights(url)['weight'].sum() == 1000


def test_intact_download_with_wrong_hash_in_name_is_loaded(server):
    with pytest.warns(UserWarning, match='df42dc84'):
        assert load_weights(f'{server.url}/w-df42dc84.pth')['weight'].sum() == 1000


def test_truncated_cache_file_is_downloaded_again(tmp_path, server):
    load_weights(f'{server.url}/w.pth')
    (cached_path,) = tmp_path.glob('hub/checkpoints/*')
    cached_path.write_bytes(TRUNCATED_CONTENT)
    assert load_weights(f'{server.url}/w.pth')['weight'].sum() == 1000


def test_default_weights_with_wrong_hash_are_rejected_and_evicted(tmp_path, monkeypatch):
    blob_path, link_path = tmp_path / 'blob', tmp_path / 'model.safetensors'
    blob_path.write_bytes(CONTENT)
    link_path.symlink_to(blob_path)
    monkeypatch.setattr('huggingface_hub.try_to_load_from_cache', lambda *_: None)
    monkeypatch.setattr('huggingface_hub.hf_hub_download', lambda *_: str(link_path))
    with raises_input_error('download_failed', 'SHA-256', '`backbone=motion`'):
        pretrained.load_backbone_weights(torch.nn.Identity(), pretrained.RESNET18_WEIGHTS)
    assert not list(tmp_path.iterdir())
