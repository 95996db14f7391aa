# The schedule for small sets that SPL-Loc and the methods compared with it share.
train_cfg = dict(type='ResumableLoop', max_iters=120)
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.5, fused=True))
param_scheduler = dict(type='OneCycleLR', eta_max=2e-3, by_epoch=False)
