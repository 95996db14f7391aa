import inspect
import subprocess
import sys

import pytest

import mmspl.apis
from tests.conftest import REPOSITORY_ROOT


@pytest.mark.parametrize('name', mmspl.apis.__all__)
def test_public_name_resolves_to_function(name):
    member = getattr(mmspl.apis, name)
    function = getattr(member, name) if inspect.ismodule(member) else member
    assert inspect.isfunction(function)
    assert function.__name__ == name


def test_importing_apis_loads_no_heavy_dependency():
    program = "import sys, mmspl.apis; assert not {'torch', 'mmengine', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, '-c', program], check=True, cwd=REPOSITORY_ROOT)
