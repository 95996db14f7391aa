# N_max = 3: the most prototypes that a proposal gets.
_base_ = ['../spl_loc_thumos14.py']

model = dict(spc_head=dict(max_prototypes=3))
