# GTEA as action segmentation uses it: 28 videos in 4 splits, 10 classes, MS-TCN's I3D features.
_base_ = ['segmentation.py']

data_root = 'data/gtea_mstcn/split1'

common = dict(
    data_root=data_root,
    classes=[
        'close', 'fold', 'open', 'pour', 'put', 'scoop', 'shake', 'spread', 'stir', 'take',
    ],
    time_base=dict(stride=1, fps=15),
    pool=4,
    protocol='GTEA with 10 classes',
    missing_hint=(
        'Files are missing from DATA_ROOT. Download the data from zenodo.org/record/3625992, and '
        'run `mmspl prepare gtea-mstcn --features DOWNLOAD`. For data elsewhere, pass '
        '--cfg-options data_root=DIR/split1.'
    ),
)  # fmt: skip
train_dataloader = dict(dataset=common)
test_dataloader = dict(dataset=common)
test_evaluator = [
    dict(type='SegmentationMetric', frame_rate=15),
    dict(type='SegmentMAPMetric'),
]
del common
