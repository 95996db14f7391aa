# SPL-Loc for small sets of any features: what `mmspl init --recipe paper` starts from.
_base_ = ['../models/spl_loc.py', '../schedules/adamw_one_cycle.py', '../default_runtime.py']

model = dict(
    standardize=True,
    embedding=dict(channels=128),
    tcas_head=dict(dropout=0.5),
    spc_head=dict(snippets_per_prototype=3, gamma=1.0, memory=dict(proposals_per_class=8)),
    loss_pseudo=dict(background=False),
    decoder=dict(
        _delete_=True,
        type='ThresholdDecoder',
        action_thresholds=[0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85],
        max_tiou=1.0,
        sigma=0.3,
        min_score=0.001,
    ),
    min_score=0.3,
)
