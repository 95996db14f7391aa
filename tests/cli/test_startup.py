import subprocess
import sys
from pathlib import Path

import numpy as np

CHECKPOINT = Path(__file__).parents[1] / 'stored/format_2/training/plus_final.pth'
SCRIPT = """
import sys
from mmspl.cli import main
main()
print('imported:', *sys.modules.keys() & {'mmspl.models', 'torch.distributed.fsdp', 'sympy'})
"""


def test_predict_process_imports_no_sharding_modules(tmp_path):
    np.save(tmp_path / 'video.npy', np.zeros((20, 3)))
    arguments = ['predict', CHECKPOINT, tmp_path / 'video.npy', '--out', tmp_path / 'results.json']
    output = subprocess.check_output([sys.executable, '-c', SCRIPT, *arguments], text=True)
    assert output.splitlines()[-1] == 'imported: mmspl.models'
