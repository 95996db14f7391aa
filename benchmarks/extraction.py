"""Time `mmspl extract` against MMAction2's clip pipeline, with the same weights, clips and cores.

    python benchmarks/extraction.py [--seconds 8] [--threads N] [--video FILE]

The baseline is MMAction2's decord reader, transforms and data preprocessor, and its recognizer
with a FeatureHead, on exactly the frames that mmspl samples. It runs in both of its modes: one
sample per clip, and all clips as one sample (the long-video mode of clip_feature_extraction.py,
which holds all their frames in memory at full size). Each side is timed from the file to the
features, after its network is built and warmed up.
"""

import argparse
import platform
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import mmspl.upstream  # noqa: F401  # isort: skip
import cv2
import numpy as np
import torch
from markdown_table import print_table
from mmaction.registry import MODELS
from mmengine.dataset import Compose, pseudo_collate
from mmengine.logging import MMLogger
from mmengine.registry import init_default_scope
from synthetic_videos import render_video
from timing import time_call

from mmspl.apis.extract import make_extractor
from mmspl.ops.precision import has_native_bf16
from mmspl.video.backbone_config import strip_weight_settings
from mmspl.video.pretrained import RESNET18_WEIGHTS, load_backbone_weights
from mmspl.video.video_extractor import VideoExtractor

FPS = 30
SNIPPET_SECONDS = 16 / FPS
# The 3D presets are inflated from these ImageNet weights. Speed does not depend on the values.
RESNET50_WEIGHTS = 'hf://timm/resnet50.a1_in1k/model.safetensors'


@dataclass
class Case:
    """A backbone preset with its weights and clip options, and its video's length in --seconds."""

    preset: str
    weights: str
    clip_options: dict[str, Any] = field(default_factory=dict)
    length_factor: int = 1


CASES = {
    'resnet18, 1 frame': Case('resnet18', RESNET18_WEIGHTS, length_factor=2),
    'resnet18, 8 frames': Case(
        'resnet18', RESNET18_WEIGHTS, dict(clip_frames=8, clip_seconds=64 / FPS)
    ),
    'slowonly': Case('slowonly', RESNET50_WEIGHTS),
    'i3d': Case('i3d', RESNET50_WEIGHTS),
}


class MMActionPipeline:
    """Computes an extractor's features with MMAction2's components only.

    Args:
        extractor: The extractor whose backbone, weights and frame sampling to reproduce.
        thread_count: The number of decoding threads.
    """

    def __init__(self, extractor: VideoExtractor, thread_count: int) -> None:
        self.sampling = extractor.sampling
        encoder = extractor.identity['encoder']
        is_2d = extractor.name == 'ResNet'
        layout = 'NCHW' if is_2d else 'NCTHW'
        preprocessor_cfg = dict(
            type='ActionDataPreprocessor',
            mean=encoder['mean'],
            std=encoder['std'],
            format_shape=layout,
        )
        self.model = MODELS.build(
            dict(
                type='Recognizer2D' if is_2d else 'Recognizer3D',
                backbone=strip_weight_settings(encoder['backbone']),
                cls_head=dict(type='FeatureHead'),
                data_preprocessor=preprocessor_cfg,
            )
        )
        load_backbone_weights(self.model.backbone, extractor.identity['weights'])
        self.model.eval()
        self.open_video = Compose([dict(type='DecordInit', num_threads=thread_count)])
        self.load_clips = Compose(
            [
                dict(type='DecordDecode'),
                dict(type='Resize', scale=self.sampling.size, keep_ratio=False),
                dict(type='FormatShape', input_format=layout),
                dict(type='PackActionInputs'),
            ]
        )
        # About 8 frames per forward pass, which on a CPU is faster than MMAction2's single batch.
        self.batch_size = 8 if is_2d else 1

    @torch.no_grad()
    def extract_as_one_sample(self, path: Path, snippet_indices: np.ndarray) -> np.ndarray:
        """Return the (N, D) features of N snippets, loaded together as one sample."""
        sample = self.open_video(dict(filename=str(path), modality='RGB'))
        frame_times = self.sampling.compute_frame_times(snippet_indices[:, None]).ravel()
        frame_indices = ((frame_times + 1e-3) * sample['avg_fps']).astype(int)
        sample.update(
            frame_inds=frame_indices.clip(0, sample['total_frames'] - 1),
            num_clips=len(snippet_indices),
            clip_len=self.sampling.frame_count,
        )
        batch = self.model.data_preprocessor(pseudo_collate([self.load_clips(sample)]))
        features = [
            self.model.cls_head(self.model.backbone(inputs), num_segs=self.sampling.frame_count)
            for inputs in batch['inputs'][0].split(self.batch_size)
        ]
        return torch.cat(features).numpy()

    def extract_per_clip(self, path: Path, snippet_indices: np.ndarray) -> np.ndarray:
        """Return the (N, D) features of N snippets, each loaded as a separate sample."""
        return np.concatenate(
            [self.extract_as_one_sample(path, index) for index in snippet_indices[:, None]]
        )


def compute_min_cosine(first: np.ndarray, second: np.ndarray) -> float:
    """Return the lowest cosine similarity between corresponding rows of two (N, D) arrays."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return float(((first * second).sum(axis=1) / norms).min())


def measure_baselines(
    extractor: VideoExtractor, path: Path, snippet_count: int, thread_count: int
) -> list[tuple[float, np.ndarray]]:
    """Return the seconds and the features of each of MMAction2's two modes."""
    pipeline = MMActionPipeline(extractor, thread_count)
    snippet_indices = np.arange(snippet_count)
    pipeline.extract_as_one_sample(path, snippet_indices[:1])  # Warmup.
    return [
        time_call(partial(pipeline.extract_per_clip, path, snippet_indices)),
        time_call(partial(pipeline.extract_as_one_sample, path, snippet_indices)),
    ]


def iter_case_rows(
    case: Case, path: Path, precisions: list[str], thread_count: int
) -> Iterator[list[object]]:
    """Yield the table cells of one case for each precision. The baselines are measured once."""
    baselines = None
    for precision in precisions:
        extractor = make_extractor(
            case.preset,
            case.weights,
            snippet_seconds=SNIPPET_SECONDS,
            device='cpu',
            precision=precision,
            **case.clip_options,
        )
        extractor.measure_seconds_per_snippet(path)  # Warmup.
        seconds, (features, _, _) = time_call(partial(extractor, path))
        baselines = baselines or measure_baselines(extractor, path, len(features), thread_count)
        baseline_cells = [f'{x:.2f} s ({x / seconds:.1f}x)' for x, _ in baselines]
        min_cosine = min(compute_min_cosine(features, expected) for _, expected in baselines)
        yield [precision, len(features), f'{seconds:.2f} s', *baseline_cells, f'{min_cosine:.5f}']


def main() -> None:
    """Print the comparison table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--seconds', type=float, default=8, help='the length of the video')
    parser.add_argument('--threads', type=int, default=torch.get_num_threads())
    parser.add_argument('--video', type=Path, help='a short video with a constant frame rate')
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(args.threads)
    init_default_scope('mmaction')
    MMLogger.get_current_instance().setLevel('ERROR')
    precisions = ['fp32', 'bf16'] if has_native_bf16(torch.device('cpu')) else ['fp32']

    title = f'{platform.machine()}, {args.threads} threads; default precision {precisions[-1]}'
    header = ['backbone', 'precision', 'snippets', 'mmspl']
    header += ['MMAction2, clip by clip', 'MMAction2, all clips at once', 'minimum cosine']
    with tempfile.TemporaryDirectory() as directory:
        paths = {
            factor: args.video
            or render_video(Path(directory, f'{factor}.mp4'), factor * args.seconds)
            for factor in {case.length_factor for case in CASES.values()}
        }
        rows = (
            [name, *cells]
            for name, case in CASES.items()
            for cells in iter_case_rows(case, paths[case.length_factor], precisions, args.threads)
        )
        print_table(title, header, rows)


if __name__ == '__main__':
    main()
