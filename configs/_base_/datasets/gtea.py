# GTEA (Fathi et al., 2011): 21 training and 7 test videos, 7 classes, I3D features.
_base_ = ['benchmark.py']

data_root = 'data/gtea'

common = dict(
    data_root=data_root,
    classes=['close', 'open', 'pour', 'put', 'scoop', 'stir', 'take'],
    time_base=dict(stride=16, fps=15),
    protocol='GTEA, 7 test videos',
    missing_hint=(
        'Files are missing from DATA_ROOT. `mmspl prepare gtea` fetches the annotations. '
        'Download the I3D features from the link in the README of github.com/Flowerfan/SF-Net '
        'or github.com/pipixin321/HR-Pro, and add them with `mmspl prepare gtea --features '
        'DOWNLOAD`. For data elsewhere, pass --cfg-options data_root=DIR.'
    ),
)
point_files = [f'GTEA{number}.txt' for number in (1, 2, 3, 4)]
train_dataloader = dict(
    dataset=dict(
        **common,
        label_sets=dict(
            manual=dict(annotators=point_files),
            **{f'manual{index + 1}': dict(points=path) for index, path in enumerate(point_files)},
            gaussian=dict(options=dict(fps=15)),
        ),
    )
)
test_dataloader = dict(dataset=common)
del common, point_files
