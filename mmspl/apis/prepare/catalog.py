"""The public benchmarks that ``prepare`` installs."""

from dataclasses import dataclass, replace
from pathlib import Path

GROUND_TRUTH_FILE = 'gt_full.json'


@dataclass(frozen=True)
class FrameLayout:
    """A dataset in MS-TCN's layout, with (D, T) features and a label for each frame.

    Attributes:
        name: Its directory in MS-TCN's archive, and the prefix of its timestamp file.
        frame_rate: The frames per second of the features and the labels.
        background_label: The label of frames without an action, if there is one.
        split_count: The number of cross-validation splits.
        timestamp_stride: The number of frames by which the published timestamps count.
        feature_width: D.
        archive_path: The URL path of a public archive of the dataset, if there is one. It has no
            split files, so Breakfast's splits are derived from the participants' numbers.
        content_sha256: The digest of that archive's features and labels.
    """

    name: str
    frame_rate: int
    background_label: str | None
    split_count: int
    timestamp_stride: int = 1
    feature_width: int = 2048
    archive_path: str | None = None
    content_sha256: str | None = None


@dataclass(frozen=True)
class Benchmark:
    """One choice of ``mmspl prepare``.

    Attributes:
        stem: The stem of its directory under ``data/``, and of its dataset config.
        config_name: The shipped config to train first.
        feature_hint: An imperative clause on how to get the features.
        frame_layout: The settings of a dataset in MS-TCN's layout; None for HR-Pro's layout.
    """

    stem: str
    config_name: str
    feature_hint: str = ''
    frame_layout: FrameLayout | None = None

    @property
    def registry_stem(self) -> str:
        """The stem of the list of its published files, in ``published/``."""
        return f'{self.frame_layout.name}_timestamps' if self.frame_layout else self.stem

    def get_data_root(self, root: Path) -> Path:
        """Return the config's ``data_root`` for an installation in ``root``: its first split."""
        return root / 'split1' if self.frame_layout else root


def _build_i3d_benchmark(stem: str) -> Benchmark:
    feature_hint = (
        'Download the I3D features from the link in the README of github.com/pipixin321/HR-Pro'
        + ('' if stem == 'thumos14' else ' or github.com/Flowerfan/SF-Net')
    )
    return Benchmark(stem, f'spl_loc_{stem}.py', feature_hint)


def _build_frame_benchmark(stem: str, layout: FrameLayout) -> Benchmark:
    feature_hint = "Download MS-TCN's features and labels from zenodo.org/record/3625992"
    return Benchmark(stem, f'spl_loc_plus_{stem}.py', feature_hint, layout)


_BREAKFAST = FrameLayout('breakfast', frame_rate=15, background_label='SIL', split_count=4)
_BREAKFAST_FISHER_VECTORS = replace(
    _BREAKFAST,
    feature_width=64,
    archive_path='alexanderrichard/cvpr2016_python3/tar.gz/56a8859b937849e95dae7f480a147c6bdf1478f1',
    content_sha256='12f3d0f5a3ea942dcafd8c8fc54556a33becea71a747b9e0e4969cfa583232ab',
)
_SALADS = FrameLayout(
    '50salads', frame_rate=30, background_label=None, split_count=5, timestamp_stride=2
)
_GTEA = FrameLayout('gtea', frame_rate=15, background_label='background', split_count=4)

BENCHMARKS = {
    'thumos14': _build_i3d_benchmark('thumos14'),
    'gtea': _build_i3d_benchmark('gtea'),
    'beoid': _build_i3d_benchmark('beoid'),
    'gtea-cnn': Benchmark('gtea_cnn', 'spl_loc_gtea_cnn.py'),
    'activitynet': Benchmark(
        'activitynet',
        'spl_loc_plus_activitynet.py',
        'Obtain I3D features of 16 frames at 25 fps, in files named v_VIDEO.npy',
    ),
    'breakfast-fv': _build_frame_benchmark('breakfast_fv', _BREAKFAST_FISHER_VECTORS),
    'breakfast': _build_frame_benchmark('breakfast', _BREAKFAST),
    '50salads': _build_frame_benchmark('50salads', _SALADS),
    'gtea-mstcn': _build_frame_benchmark('gtea_mstcn', _GTEA),
}
