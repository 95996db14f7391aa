# Breakfast with 64-d Fisher vectors, which `mmspl prepare breakfast-fv` downloads.
_base_ = ['breakfast.py']

data_root = 'data/breakfast_fv/split1'

common = dict(
    data_root=data_root,
    protocol='Breakfast with Fisher vectors',
    missing_hint=(
        'Files are missing from DATA_ROOT. `mmspl prepare breakfast-fv` downloads them (0.9 GB). '
        'For data elsewhere, pass --cfg-options data_root=DIR/split1.'
    ),
)
train_dataloader = dict(dataset=common)
test_dataloader = dict(dataset=common)
del common
