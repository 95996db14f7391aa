# SPL-Loc+: the default recipe of `mmspl init`. docs/method.md explains each component.
_base_ = ['../default_runtime.py']

model = dict(
    type='PointLocalizer',
    config_version=3,
    standardize=True,
    augment=dict(type='FeatureMixing', strength=0.7, periods=(4, 64), shift=0.45, splice=0.5),
    embedding=dict(type='ContextEmbedding', channels=64, levels=6, dropout=0.4),
    tcas_head=dict(type='SoftmaxTCASHead', dropout=0.3),
    labeler=dict(type='ClickLabeler'),
    loss_pseudo=dict(type='DenseLabelLoss', balance=0.2),
    warmup=0.0,
    decoder=dict(
        type='ViterbiDecoder',
        # The settings of its secondary decoder, a ThresholdDecoder.
        action_thresholds=[0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85],
        max_tiou=1.0,
        sigma=0.3,
        min_score=0.001,
    ),
)
train_cfg = dict(type='ResumableLoop', max_iters=500)
optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=4e-3, weight_decay=0.05, fused=True),
    clip_grad=dict(max_norm=2.0),
)
param_scheduler = dict(type='OneCycleLR', eta_max=4e-3, pct_start=0.1, by_epoch=False)
