# Common settings of the datasets in MS-TCN's layout, as `mmspl prepare` converts them. A data root
# is the directory of one split, such as data/breakfast/split2. The splits share all other files.

# Set these with --cfg-options. Label sets: timestamps (Li et al., 2021), uniform.
label_set = 'timestamps'
label_seed = 0  # the random seed of uniform

ground_truth = '../gt_full.json'
common = dict(type='PointDataset', features='../features', layout='DT')
train_dataloader = dict(
    dataset=dict(
        **common,
        videos='split_train.txt',
        durations=ground_truth,  # only to validate feature lengths
        label_set=label_set,
        label_sets=dict(
            timestamps=dict(points='../timestamps.csv'),
            uniform=dict(segments=ground_truth, mode='uniform'),
        ),
    )
)
test_dataloader = dict(
    dataset=dict(**common, test_mode=True, videos='split_test.txt', segments=ground_truth)
)
test_cfg = dict(type='LocalizerTestLoop')
del ground_truth, common
