# The upper bound: the detector of SPL-Loc+, trained on annotated segments.
_base_ = ['plus.py']

model = dict(labeler=None, assigners=[dict(type='GroundTruthAssigner')])
