import os
from pathlib import Path

import mmspl.upstream  # noqa: F401  # isort: skip
import av
import numpy as np
import pytest
import torch
from mmaction.registry import MODELS
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import DefaultScope
from torch.nn.modules.conv import _ConvNd

from mmspl.video.extractor_identity import MotionConfig
from mmspl.video.network import FeatureNetwork
from mmspl.video.sampling import ClipSampling
from mmspl.video.video_extractor import VideoExtractor
from tests.video.networks import BACKBONES, randomize_batch_norms
from tests.video.rendering import make_frame_times, write_video

NORMALIZATION = dict(mean=[100, 110, 120], std=[50, 60, 70])
STATM_PATH = Path('/proc/self/statm')


def draw_random_blocks(time, block_size=16):
    colors = np.random.default_rng(round(time * 100)).integers(0, 255, (3, 5, 3), np.uint8)
    return colors.repeat(block_size, axis=0).repeat(block_size, axis=1)


def compute_mmaction_features(backbone_name, video_path, weights_path):
    """Save a random recognizer's weights, and return its features from MMAction2's pipeline."""
    is_2d = backbone_name in ('image', 'tsm')
    layout = 'NCHW' if is_2d else 'NCTHW'
    torch.manual_seed(1)
    with DefaultScope.overwrite_default_scope('mmaction'):
        recognizer = MODELS.build(
            dict(
                type='Recognizer2D' if is_2d else 'Recognizer3D',
                backbone=BACKBONES[backbone_name][0],
                cls_head=dict(type='FeatureHead', backbone_name=backbone_name, num_segments=4),
                data_preprocessor=dict(
                    type='ActionDataPreprocessor', format_shape=layout, **NORMALIZATION
                ),
            )
        )
        pipeline = Compose(
            [
                dict(type='PyAVInit'),
                dict(type='UntrimmedSampleFrames', clip_len=4, clip_interval=2),
                dict(type='PyAVDecode'),
                dict(type='Resize', scale=(32, 32), keep_ratio=False),
                dict(type='FormatShape', input_format=layout),
                dict(type='PackActionInputs'),
            ]
        )
    randomize_batch_norms(recognizer).eval()
    torch.save({'state_dict': recognizer.state_dict()}, weights_path)
    sample = pipeline(dict(filename=str(video_path), start_index=0, modality='RGB'))
    with torch.no_grad():
        clips = recognizer.data_preprocessor(pseudo_collate([sample]))['inputs'][0]
        return recognizer.cls_head(recognizer.backbone(clips), num_segs=4).numpy()


@pytest.mark.parametrize('backbone_name', BACKBONES)
def test_extractor_matches_mmaction2_pipeline(tmp_path, backbone_name):
    video_path = write_video(tmp_path / 'a.mp4', draw_random_blocks, make_frame_times(2))
    weights_path = tmp_path / 'weights.pth'
    expected = compute_mmaction_features(backbone_name, video_path, weights_path)

    backbone, width = BACKBONES[backbone_name]
    sampling = ClipSampling(2 / 25, 4 / 25, 4, (32, 32))
    network = FeatureNetwork(
        dict(backbone=backbone, **NORMALIZATION), sampling, str(weights_path), 'cpu', 'fp32'
    )
    network.batch_size = 3  # So that the frame cache is also used across batches.
    extractor = VideoExtractor(network)
    features, _, duration = extractor(video_path)
    assert features.shape == (25, width)
    assert duration == pytest.approx(2)
    np.testing.assert_allclose(features, expected, rtol=2e-3, atol=1e-3)
    assert not np.allclose(features[1:], expected[:-1], rtol=2e-3, atol=1e-3)

    network.precision = 'bf16'
    assert np.abs(extractor(video_path)[0] - expected).mean() < 0.02 * np.abs(expected).mean()


@pytest.mark.parametrize('backbone_name', ['image', 'slowonly'])
def test_frame_layers_process_each_image_once(tmp_path, backbone_name):
    path = write_video(tmp_path / 'a.mp4', draw_random_blocks, make_frame_times(4))
    sampling = ClipSampling(0.5, 2, 8, (32, 32))
    network = FeatureNetwork(dict(backbone=BACKBONES[backbone_name][0]), sampling, None, 'cpu')
    network.batch_size = 3
    (input_convolution,) = (
        module
        for module in network._encoder.modules()
        if isinstance(module, _ConvNd) and module.in_channels == 3
    )
    input_sizes = []
    input_convolution.register_forward_pre_hook(
        lambda _, inputs: input_sizes.append(inputs[0].numel())
    )
    assert len(VideoExtractor(network)(path)[0]) == 8
    # Four images per second, plus the first and the last frame, which pad the outer clips.
    assert sum(input_sizes) == (16 + 2) * 32 * 32 * 3


def repeat_video(input_path, output_path, repeat_count):
    """Concatenate copies of a video without re-encoding it."""
    with av.open(input_path) as source, av.open(output_path, 'w') as output:
        input_stream = source.streams.video[0]
        output_stream = output.add_stream_from_template(input_stream)
        packets = [packet for packet in source.demux() if packet.size]
        for index in range(repeat_count):
            offset = index * input_stream.duration
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts = packet.pts + offset, packet.dts + offset
                copy.stream = output_stream
                copy.time_base = input_stream.time_base
                copy.is_keyframe = packet.is_keyframe
                output.mux(copy)
    return output_path


@pytest.mark.skipif(not STATM_PATH.exists(), reason='reads the resident memory size on Linux')
def test_extractor_memory_does_not_grow_with_duration(tmp_path):
    short_path = write_video(
        tmp_path / 'short.mp4',
        lambda time: draw_random_blocks(time, block_size=64),
        make_frame_times(20, rate=1),
    )
    long_path = repeat_video(short_path, tmp_path / 'long.mp4', 60)
    backbone = dict(BACKBONES['slowonly'][0], base_channels=2)
    network = FeatureNetwork(dict(backbone=backbone), ClipSampling(4, 8, 8, (96, 96)), None, 'cpu')
    resident_bytes = []

    def record_memory(increment):
        page_count = int(STATM_PATH.read_text().split()[1])
        resident_bytes.append(page_count * os.sysconf('SC_PAGE_SIZE'))

    features, _, duration = VideoExtractor(network, MotionConfig(4))(long_path, record_memory)
    assert len(features) == 300
    assert duration == pytest.approx(1200, abs=1)
    # Retaining the decoded frames would add 110 MB, and retaining the resized images 33 MB.
    initial_peak = max(resident_bytes[: len(resident_bytes) // 10])
    assert max(resident_bytes) - initial_peak < 20e6
