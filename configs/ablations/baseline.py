# The video and point losses alone.
_base_ = ['../spl_loc_thumos14.py']

model = dict(spc_head=None, opa_head=None, loss_pseudo=None)
