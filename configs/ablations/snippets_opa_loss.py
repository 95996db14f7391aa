# Representative snippets with the OPA loss, and no pseudo labels.
_base_ = ['snippets.py']

model = dict(loss_pseudo=None)
