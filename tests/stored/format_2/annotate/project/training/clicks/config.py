# Written by `mmspl init`. After editing the data, run `mmspl check` on this file.

# Relative paths start from this file's folder, so the project can be copied or moved.
data_root = """{{ fileDirname }}/"""

# What the training and test sets have in common.
common = dict(
    type='PointDataset',
    data_root=data_root,
    classes=['bounce', 'shake', 'spin'],
    # Checks that only warn.
    accept=['early_events'],
    # TD: time is the first axis. DT: it is the second.
    layout='TD',
)

train_dataloader = dict(
    dataset=dict(
        **common,
        features='/example/project/features',
        points='config_clicks.csv',
        # Nothing outside these ranges is a negative, or is scored.
        reviewed='config_reviewed.csv',
        point_options=dict(intervals='keep'),
        reviewed_options=dict(intervals='keep'),
    ),
    batch_size=3,
)
del common

# The 'plus' recipe, sized for this data.
default_scope = 'mmaction'
custom_imports = dict(imports=['mmspl.plugin'])
runner_type = 'LocalizerRunner'
default_hooks = dict(
    training=dict(type='TrainingHook'),
    logger=dict(type='ProgressHook', interval=20),
    checkpoint=dict(type='LatestCheckpointHook'),
    visualization=dict(type='TimelineHook', enable=False),
)
visualizer = dict(type='TimelineVisualizer', vis_backends=[dict(type='LocalVisBackend')])
model = dict(
    type='PointLocalizer',
    standardize=True,
    augment=dict(type='FeatureMixing', strength=0.7, periods=(8, 128), shift=0.45, splice=0.5),
    embedding=dict(type='ContextEmbedding', channels=64, levels=7, dropout=0.4, in_channels=(308,)),
    tcas_head=dict(type='SoftmaxTCASHead', dropout=0.3),
    labeler=dict(type='ClickLabeler'),
    loss_pseudo=dict(type='DenseLabelLoss', balance=0.2),
    warmup=0.0,
    decoder=dict(
        type='ThresholdDecoder',
        action_thresholds=[0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85],
        max_tiou=1.0,
        sigma=0.3,
        min_score=0.001,
    ),
    num_classes=3,
)
train_cfg = dict(type='ResumableLoop', max_iters=500)
optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=0.004, weight_decay=0.05, fused=True),
    clip_grad=dict(max_norm=2.0),
)
param_scheduler = dict(type='OneCycleLR', eta_max=0.004, pct_start=0.1, by_epoch=False)
