# A regression detector on the pseudo labels and the embedding of SPL-Loc+.
_base_ = ['plus.py']

model = dict(
    decoder=dict(_delete_=True, type='RegressionDecoder', level_count=6),
    min_score=0.3,
)
