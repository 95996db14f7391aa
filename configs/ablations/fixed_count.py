# Five prototypes for every proposal, whatever its length.
_base_ = ['../spl_loc_thumos14.py']

model = dict(spc_head=dict(adaptive=False))
