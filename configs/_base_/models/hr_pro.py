# HR-Pro with the THUMOS14 settings of its official code. The warm-up is its first stage.
model = dict(
    type='PointLocalizer',
    config_version=3,
    num_classes=20,
    embedding=dict(type='IdentityEmbedding', in_channels=(1024, 1024)),
    tcas_head=dict(
        type='ReliabilityAwareHead',
        encoder=dict(depth=2, head_count=8, dropout=0.3, attention_dropout=0.1),
        dropout=0.7,
        bias=False,
        loss_point=dict(type='PointFocalLoss', action_weight=0.5),
    ),
    warmup=0.8,
    decoder=dict(
        type='ProposalRefinementDecoder',
        dropout=0.7,
        proposals=dict(
            action_thresholds=[round(0.025 * i, 3) for i in range(10)],
            foreground_thresholds=[round(0.5 + 0.025 * i, 3) for i in range(9)],
            class_threshold=0.5,
            upsampling=2,
            zero_below=True,
            sigma=0.3,
            min_score=0.0,
            score_position='start',
            nms_extra_seconds=1.0,
            floor_right_margin=True,
        ),
    ),
    min_score=1.0,  # A score is a contrast plus a predicted tIoU, each up to 1.
)
find_unused_parameters = True  # Each stage trains its own parameters.
