# 50Salads (Stein and McKenna, 2013): 50 videos in 5 splits, 19 classes, I3D features.
_base_ = ['segmentation.py']

data_root = 'data/50salads/split1'

common = dict(
    data_root=data_root,
    classes=[
        'action_end', 'action_start', 'add_dressing', 'add_oil', 'add_pepper', 'add_salt',
        'add_vinegar', 'cut_cheese', 'cut_cucumber', 'cut_lettuce', 'cut_tomato', 'mix_dressing',
        'mix_ingredients', 'peel_cucumber', 'place_cheese_into_bowl', 'place_cucumber_into_bowl',
        'place_lettuce_into_bowl', 'place_tomato_into_bowl', 'serve_salad_onto_plate',
    ],
    time_base=dict(stride=1, fps=30),
    pool=15,
    protocol='50Salads',
    missing_hint=(
        'Files are missing from DATA_ROOT. Download the data from zenodo.org/record/3625992, and '
        'run `mmspl prepare 50salads --features DOWNLOAD`. For data elsewhere, pass '
        '--cfg-options data_root=DIR/split1.'
    ),
)  # fmt: skip
train_dataloader = dict(dataset=common)
test_dataloader = dict(dataset=common)
test_evaluator = [
    dict(type='SegmentationMetric', frame_rate=30),
    dict(type='SegmentMAPMetric'),
]
del common
