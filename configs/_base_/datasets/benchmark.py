# Common settings of THUMOS14, GTEA and BEOID. In each any_of, the first name is HR-Pro's and the
# second LACP's. Features are either concatenated, or in the directories rgb and flow.

# Set these with --cfg-options, as in `label_set=manual2 data_root=/data/gtea`.
# Label sets: manual (one annotator sampled per video), manual1 to manual4, uniform, gaussian.
label_set = 'manual'
label_seed = 0  # the random seed of manual and uniform

ground_truth = dict(any_of=['gt_full.json', 'gt.json'])
train_dataloader = dict(
    dataset=dict(
        type='PointDataset',
        features='features/train',
        videos='split_train.txt',
        layout='TD',
        durations=ground_truth,  # only to validate feature lengths; gt.json has none
        label_set=label_set,
        label_sets=dict(
            uniform=dict(segments=ground_truth, mode='uniform', options=dict(subset='all')),
            gaussian=dict(
                points=dict(
                    any_of=['point_labels/point_gaussian.csv', 'point_gaussian/point_labels.csv']
                )
            ),
        ),
    )
)
test_dataloader = dict(
    dataset=dict(
        type='PointDataset',
        test_mode=True,
        features='features/test',
        videos='split_test.txt',
        layout='TD',
        segments=ground_truth,
        segment_options=dict(subset='all'),  # the split file selects; subset names vary
    )
)
test_evaluator = dict(type='SegmentMAPMetric')
test_cfg = dict(type='LocalizerTestLoop')
del ground_truth
