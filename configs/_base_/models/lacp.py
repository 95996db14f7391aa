# LACP with the THUMOS14 settings of its official code.
_base_ = ['../decoders/lacp_thresholds.py']

model = dict(
    type='PointLocalizer',
    config_version=3,
    num_classes=20,
    embedding=dict(
        type='SnippetEmbedding', in_channels=(1024, 1024), channels=2048, fusion='early'
    ),
    tcas_head=dict(
        type='TCASHead',
        dropout=0.7,
        bias=False,
        loss_video=dict(type='TopKVideoLoss', divisor=8),
        loss_point=dict(type='PointFocalLoss', action_weight=0.5),
    ),
    assigners=[dict(type='SequenceSearchAssigner', beam_width=25)],
    loss_pseudo=dict(type='CompletenessLoss'),
    warmup=0.005,  # 10 of 2,000 steps
    decoder=dict(
        min_score=-1.0,
        score_position='start',
        nms_extra_seconds=1.0,
        floor_right_margin=True,
    ),
)
