import functools
import json
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from mmaction.registry import MODELS

from mmspl.apis.config import load_config
from mmspl.apis.extract import _resolve_backbone_spec, make_extractor
from mmspl.extraction.video_factory import rebuild_video_extractor
from mmspl.structures import Points
from mmspl.structures.input_spec import find_extractor_differences
from mmspl.video import motion, presets
from mmspl.video.encoder import ClipEncoder
from tests.assertions import raises_input_error
from tests.video.networks import BACKBONES, randomize_batch_norms
from tests.video.rendering import draw_clock, make_frame_times, write_video

SMALL_BACKBONE = BACKBONES['slowonly'][0]
CLIP_OPTIONS = dict(snippet_seconds=0.5, size=32, clip_frames=4, device='cpu')


def save_random_weights(path, backbone=SMALL_BACKBONE, seed=0):
    torch.manual_seed(seed)
    torch.save(randomize_batch_norms(ClipEncoder(backbone)).backbone.state_dict(), path)
    return path


def serialize_identity(extractor):
    """Return the identity after a JSON round trip, as a sidecar stores it."""
    return json.loads(json.dumps(extractor.identity))


@pytest.fixture
def identity():
    return serialize_identity(make_extractor(SMALL_BACKBONE, random_weights=True, **CLIP_OPTIONS))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The URL of a loopback server for ``tmp_path``, and the list of requested paths."""
    requested_paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requested_paths.append(self.path)

    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    handler = functools.partial(Handler, directory=tmp_path)
    with HTTPServer(('127.0.0.1', 0), handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield f'http://127.0.0.1:{http_server.server_port}', requested_paths
        http_server.shutdown()


@pytest.mark.parametrize(
    ('preset', 'backbone_type', 'frame_count', 'window'),
    [
        ('slowonly', 'ResNet3dSlowOnly', 8, 64 / 30),
        ('i3d', 'ResNet3d', 32, 64 / 30),
        ('tsn', 'ResNet', 1, 16 / 30),
        ('videomae', 'VisionTransformer', 16, 64 / 30),
    ],
)
def test_presets_match_mmaction2_configs_and_metafiles(preset, backbone_type, frame_count, window):
    spec = _resolve_backbone_spec(preset)
    assert (spec.backbone['type'], spec.frame_count, spec.size) == (backbone_type, frame_count, 224)
    assert spec.compute_window(16 / 30, frame_count) == pytest.approx(window)
    assert spec.compute_window(0.125, frame_count) < 1.1
    assert f'/{preset}/' in spec.weights and 'kinetics' in spec.weights
    assert presets.is_published(spec.weights)
    config_name = presets.find_zoo_entry(preset).config_path.name
    assert _resolve_backbone_spec(f'mmaction::recognition/{preset}/{config_name}') == spec


def test_preset_downloads_weights_once(tmp_path, server, monkeypatch):
    url, requested_paths = server
    model_zoo, model_name = presets.load_model_zoo(), presets.KINETICS_PRESETS['slowonly']
    config_path = model_zoo[model_name].config_path
    monkeypatch.setitem(model_zoo, model_name, presets.ZooEntry(config_path, f'{url}/kinetics.pth'))
    recognizer = MODELS.build(load_config(config_path, {'model.backbone.pretrained': None}).model)
    parameter_count = sum(parameter.numel() for parameter in recognizer.parameters())
    assert round(parameter_count, -4) == 32.45e6  # The published size.
    checkpoint = {'meta': {'epoch': 150}, 'state_dict': recognizer.state_dict()}
    torch.save(checkpoint, tmp_path / 'kinetics.pth')

    extractor = make_extractor('slowonly', size=32, device='cpu')
    assert (extractor.width, extractor.sampling.window, extractor.sampling.frame_count) == (
        2048,
        2,
        8,
    )
    assert rebuild_video_extractor(extractor.identity).identity == extractor.identity
    assert requested_paths == ['/kinetics.pth']


def test_make_extractor_reads_normalization_and_clips_from_config(tmp_path):
    (tmp_path / 'config.py').write_text(
        f'model = dict(backbone={SMALL_BACKBONE},\n'
        '             data_preprocessor=dict(mean=[1, 2, 3], std=[4, 5, 6]))\n'
        'test_pipeline = [dict(clip_len=4, frame_interval=5), dict(crop_size=48)]\n'
    )
    weights_path = save_random_weights(tmp_path / 'w.pth')
    identity = make_extractor(tmp_path / 'config.py', weights_path).identity
    assert (identity['encoder']['mean'], identity['encoder']['std']) == ([1, 2, 3], [4, 5, 6])
    assert identity['sampling']['size'] == [48, 48]
    assert identity['sampling']['window'] == pytest.approx(4 * 5 / 30)


def test_make_extractor_inflates_imagenet_weights(tmp_path):
    static_video = write_video(tmp_path / 'a.mp4', lambda time: draw_clock(1), make_frame_times(1))
    backbone_3d = dict(type='ResNet3dSlowOnly', depth=18, inflate=(0, 0, 0, 0))
    options = dict(precision='fp32', **CLIP_OPTIONS)
    extractor_3d = make_extractor(backbone_3d, presets.RESNET18_WEIGHTS, **options)
    extractor_2d = make_extractor('resnet18', **options)
    np.testing.assert_allclose(
        extractor_3d(static_video)[0], extractor_2d(static_video)[0], atol=0.01
    )


def test_make_extractor_requires_weights():
    with raises_input_error('missing_weights', option='checkpoint'):
        make_extractor(SMALL_BACKBONE, **CLIP_OPTIONS)


def test_rebuild_warns_of_random_weights(identity, caplog):
    assert rebuild_video_extractor(identity).identity == identity
    (record,) = (record for record in caplog.records if record.name == 'mmspl.video.network')
    assert record.levelname == 'WARNING' and 'ResNet3dSlowOnly' in record.message


@pytest.mark.parametrize(
    ('other_backbone', 'code'),
    [
        (dict(SMALL_BACKBONE, base_channels=8), 'missing_backbone_weights'),
        (dict(SMALL_BACKBONE, depth=34), 'unexpected_backbone_weights'),
        (BACKBONES['transformer'][0], 'missing_backbone_weights'),
    ],
)
def test_make_extractor_rejects_weights_of_other_backbone(tmp_path, other_backbone, code):
    weights_path = save_random_weights(tmp_path / 'w.pth', other_backbone)
    with raises_input_error(code, location='w.pth'):
        make_extractor(SMALL_BACKBONE, weights_path, **CLIP_OPTIONS)


def test_make_extractor_rejects_imagenet_weights_of_other_depth():
    with raises_input_error('missing_backbone_weights'):
        make_extractor(dict(type='ResNet', depth=34), presets.RESNET18_WEIGHTS, size=32)


@pytest.mark.parametrize(
    ('options', 'code', 'value'),
    [
        (dict(backbone='slowonyl'), 'unknown_backbone', "'slowonyl'"),
        (dict(backbone='slowonyl+motion'), 'unknown_backbone', "'slowonyl'"),
        (dict(backbone='motion'), 'conflicting_options', 'motion'),
        (dict(backbone=SMALL_BACKBONE, checkpoint='w.pth'), 'conflicting_options', 'checkpoint'),
        (dict(backbone=dict(type='STGCN')), 'unsupported_backbone', 'STGCN'),
        (dict(backbone=dict(SMALL_BACKBONE, depth=19)), 'invalid_backbone_config', 19),
        (dict(backbone=BACKBONES['tsm'][0], clip_frames=3), 'unsupported_clip_shape', 3),
        (dict(backbone=SMALL_BACKBONE, snippet_seconds=0), 'invalid_value', 0.01),
    ],
)
def test_make_extractor_rejects_invalid_options(options, code, value):
    with raises_input_error(code, value):
        make_extractor(**CLIP_OPTIONS | options, random_weights=True)


def test_make_extractor_rejects_unknown_device():
    with raises_input_error('unavailable_device', 'gpu'):
        make_extractor(SMALL_BACKBONE, **CLIP_OPTIONS | dict(device='gpu'), random_weights=True)


def test_rebuild_requires_identical_weights(tmp_path):
    video_path = write_video(tmp_path / 'a.mp4', draw_clock, make_frame_times(1))
    weights_path = save_random_weights(tmp_path / 'w.pth')
    extractor = make_extractor(SMALL_BACKBONE, weights_path, region=(0, 0, 0.5, 1), **CLIP_OPTIONS)
    identity = serialize_identity(extractor)
    rebuilt = rebuild_video_extractor(identity, device='cpu')
    np.testing.assert_array_equal(rebuilt(video_path)[0], extractor(video_path)[0])

    moved_path = weights_path.rename(tmp_path / 'moved.pth')
    with raises_input_error('missing_weights', location='w.pth', option='backbone_checkpoint'):
        rebuild_video_extractor(identity)
    rebuilt = rebuild_video_extractor(identity, moved_path)
    assert not find_extractor_differences(rebuilt.identity, identity)

    save_random_weights(weights_path, seed=1)
    with raises_input_error('weights_mismatch', location='w.pth', option='backbone_checkpoint'):
        rebuild_video_extractor(identity)


def test_rebuild_does_not_download_unpublished_url(tmp_path, server):
    url, requested_paths = server
    weights_path = save_random_weights(tmp_path / 'w.pth')
    identity = make_extractor(SMALL_BACKBONE, weights_path, **CLIP_OPTIONS).identity
    identity['weights'] = f'{url}/w.pth'
    with raises_input_error('untrusted_weights_url', option='backbone_checkpoint'):
        rebuild_video_extractor(identity)
    assert not requested_paths

    identity['encoder']['backbone']['pretrained'] = f'{url}/other.pth'
    assert rebuild_video_extractor(identity, f'{url}/w.pth').width == 32
    assert requested_paths == ['/w.pth']


@pytest.mark.parametrize(
    ('override', 'code'),
    [
        (dict(type='marker.Net'), 'unsupported_backbone'),
        (dict(type='Recognizer3D'), 'unsupported_backbone'),
        (dict(norm_cfg=dict(type='marker.Norm')), 'unsafe_backbone_setting'),
        (dict(act_cfg=dict(type='PointLocalizer')), 'unsafe_backbone_setting'),
        (dict(style='marker.style'), 'unsafe_backbone_setting'),
        (dict(_scope_='marker', depth=19), 'invalid_backbone_config'),
    ],
)
def test_rebuild_does_not_import_modules(tmp_path, monkeypatch, identity, override, code):
    marker_path = tmp_path / 'imported'
    (tmp_path / 'marker.py').write_text(f'open({str(marker_path)!r}, "w").close()')
    monkeypatch.syspath_prepend(tmp_path)
    identity['encoder']['backbone'] |= override
    with raises_input_error(code):
        rebuild_video_extractor(identity)
    assert not marker_path.exists()


@pytest.mark.parametrize(
    'override', [dict(sampling=None), dict(encoder={}), dict(weights=3), dict(tracking={})]
)
def test_rebuild_rejects_malformed_identity(identity, override):
    with raises_input_error('invalid_extractor_identity'):
        rebuild_video_extractor(identity | override)


@pytest.mark.parametrize(
    ('backbone', 'stream_widths', 'snippet_stride', 'network_stride'),
    [
        ('appearance+motion', (256, motion.FEATURE_WIDTH), 0.125, 0.25),
        ('appearance', (256,), 0.125, 0.25),
        ('resnet18', (512,), 0.125, 0.125),
        ('small.py', (32,), 0.5, 0.5),
        ('Motion+small.py', (32, motion.FEATURE_WIDTH), 0.125, 0.5),
    ],
)
def test_streams_have_common_grid_and_can_be_rebuilt(
    tmp_path, monkeypatch, backbone, stream_widths, snippet_stride, network_stride
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'small.py').write_text(f'model = dict(backbone={SMALL_BACKBONE})')
    video_path = write_video(tmp_path / 'a.mp4', draw_clock, make_frame_times(2))
    extractor = make_extractor(backbone, size=32, random_weights=True, device='cpu')
    assert extractor.sampling.stride == snippet_stride
    assert extractor.network.sampling.stride == network_stride
    assert extractor.stream_widths == stream_widths
    features = extractor(video_path)[0]
    assert features.shape == (2 / snippet_stride, sum(stream_widths))
    rebuilt = rebuild_video_extractor(serialize_identity(extractor), device='cpu')
    np.testing.assert_array_equal(rebuilt(video_path)[0], features)


def test_motion_extractor_loads_no_weights_and_rejects_newer_version(monkeypatch):
    monkeypatch.setattr('mmspl.video.network.load_backbone_weights', None)
    dense_points = Points.from_columns(['a'] * 3, [1, 1.5, 2], ['x'] * 3)
    identity = make_extractor('motion', points=dense_points).identity
    assert rebuild_video_extractor(identity).sampling.stride == 0.0625
    identity['tracking']['version'] += 1
    with raises_input_error('unsupported_version', motion.VERSION + 1):
        rebuild_video_extractor(identity)


def test_zoo_config_gives_weights_of_its_own_model():
    name = 'mvit-small-p244_32xb16-16x4x1-200e_kinetics400-rgb'
    entry = presets.find_zoo_entry(f'mmaction::recognition/mvit/{name}.py')
    assert 'kinetics400' in entry.weights
    other_name = 'mvit-small-p244_k400-pre_16xb16-u16-100e_sthv2-rgb'
    assert presets.find_zoo_entry(other_name).config_path.stem == other_name
