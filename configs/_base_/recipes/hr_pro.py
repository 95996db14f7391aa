# HR-Pro for small sets of any features: what `mmspl init --recipe hr_pro` starts from.
_base_ = ['../models/hr_pro.py', '../default_runtime.py']

model = dict(
    standardize=True,
    tcas_head=dict(encoder=dict(channels=128, attention_dropout=0.0), dropout=0.5),
    warmup=2 / 3,
    decoder=dict(channels=128, dropout=0.5),
)
train_cfg = dict(type='ResumableLoop', max_iters=180)
# A constant rate, because the first stage ends in the middle of the run.
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=1e-3, weight_decay=0.5, fused=True))
