# LACP for small sets of any features: what `mmspl init --recipe lacp` starts from.
_base_ = ['../models/lacp.py', '../schedules/adamw_one_cycle.py', '../default_runtime.py']

model = dict(
    standardize=True,
    embedding=dict(channels=128),
    tcas_head=dict(dropout=0.5),
    warmup=0.2,
)
