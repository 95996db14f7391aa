# The baseline with the OPA loss, and no pseudo labels.
_base_ = ['../spl_loc_thumos14.py']

model = dict(loss_pseudo=None)
