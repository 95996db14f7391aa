# N_max = 2: the maximum number of prototypes for a proposal.
_base_ = ['../spl_loc_thumos14.py']

model = dict(spc_head=dict(max_prototypes=2))
