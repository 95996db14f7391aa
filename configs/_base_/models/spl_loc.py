# SPL-Loc with the paper's THUMOS14 settings. Where the paper is silent, the values are LACP's.
_base_ = ['../decoders/lacp_thresholds.py']

model = dict(
    type='PointLocalizer',
    config_version=3,
    num_classes=20,
    embedding=dict(type='SnippetEmbedding', in_channels=(1024, 1024), channels=1024),
    tcas_head=dict(
        type='TCASHead',
        dropout=0.7,
        loss_video=dict(type='TopKVideoLoss', divisor=8, loss_weight=1.0),
        loss_point=dict(type='PointFocalLoss', gamma=2.0, loss_weight=1.0),
    ),
    spc_head=dict(
        type='SPCHead',
        snippets_per_prototype=5,  # r_p
        max_prototypes=5,  # N_max
        gamma=3.0,
        iterations=6,  # L
        memory=dict(type='PrototypeMemory', proposals_per_class=10),  # k_sub
    ),
    opa_head=dict(type='OPAHead', loss_opa=dict(type='OPALoss', temperature=0.1, loss_weight=1.0)),
    loss_pseudo=dict(type='ScoreContrastLoss', loss_weight=1.5),
    warmup=0.2,
)
