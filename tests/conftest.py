import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile('quick', derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile('quick')

REPOSITORY_ROOT = Path(__file__).parent.parent
OFFLINE_BROWSER_FLAGS = (
    '--disable-background-networking --disable-component-update --disable-sync --disable-quic'
)


@pytest.fixture(scope='session')
def shared():
    """The directory of public data and format samples, which is not part of the repository."""
    directory = Path(os.environ.get('MMSPL_SHARED', REPOSITORY_ROOT.parent / 'shared'))
    if not (directory / 'data').is_dir():
        pytest.skip(f'needs the public data in {directory} (or set MMSPL_SHARED)')
    return directory


@pytest.fixture(scope='session')
def toy_run(tmp_path_factory):
    """A tiny config, paper.py, in a directory with its data and a complete run's final.pth."""
    from mmspl.apis.train import train
    from tests.toy import make_config

    config = make_config(tmp_path_factory.mktemp('toy'))
    train(config, config.parent)
    return config, config.parent / 'final.pth'


@pytest.fixture(scope='module')
def browser():
    paths = filter(None, map(shutil.which, ['chromium', 'chromium-browser', 'google-chrome']))
    if (program := next(paths, None)) is None:
        pytest.skip('needs chromium on the PATH')
    with pytest.importorskip('playwright.sync_api').sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=OFFLINE_BROWSER_FLAGS.split()
        )


def pytest_runtest_setup(item):
    if item.get_closest_marker('cuda'):
        import torch

        if not torch.cuda.is_available():
            pytest.skip('needs a GPU')
