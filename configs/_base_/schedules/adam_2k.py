# LACP's schedule for I3D features, with the loader's default of 16 videos a step.
train_cfg = dict(type='ResumableLoop', max_iters=2000)
optim_wrapper = dict(optimizer=dict(type='Adam', lr=1e-4, weight_decay=5e-4, fused=True))
