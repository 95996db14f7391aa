# GTEA with Lea et al.'s SpatialCNN features, which `mmspl prepare gtea-cnn` downloads. Their
# network seems to have been trained on the frame labels of subjects 2 to 4, so subject 1 is the
# test set, and scores are not comparable with published GTEA results.
_base_ = ['gtea.py']

data_root = 'data/gtea_cnn'

dishes = ('Cheese', 'CofHoney', 'Coffee', 'Hotdog', 'Pealate', 'Peanut', 'Tea')
subject_1 = [f'S1_{dish}_C1' for dish in dishes]
common = dict(
    data_root=data_root,
    features='features',
    key='A',
    time_base=dict(stride=1, fps=15),
    pool=4,
    missing_tail=10.2,  # the features end up to 152 frames before their video
    protocol='GTEA with SpatialCNN features, subject 1',
    missing_hint=(
        'Files are missing from DATA_ROOT. `mmspl prepare gtea-cnn` downloads them (17 MB). For '
        'data elsewhere, pass --cfg-options data_root=DIR.'
    ),
)
train_dataloader = dict(dataset=dict(**common, exclude_videos=subject_1))
test_dataloader = dict(dataset=dict(**common, videos=subject_1))
del dishes, subject_1, common
