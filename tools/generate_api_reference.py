"""Write docs/api.md from the docstrings of the public API and the registered components.

Usage: python tools/generate_api_reference.py
"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mmspl.apis
import mmspl.plugin

# isort: split
from mmaction import registry

OUTPUT_PATH = Path(__file__).parent.parent / 'docs/api.md'
HEADER = """# API reference

`python tools/generate_api_reference.py` generates this page from the docstrings.
"""
# The public functions outside mmspl.apis.
OTHER_FUNCTIONS = (
    'mmspl.apis.extract:make_extractor',
    'mmspl.apis.init:init_config_from_tracks',
    'mmspl.fileio.annotations:read_points',
    'mmspl.scoring.files:score_files',
)
BASE_CLASSES = (
    'mmspl.models:Assigner',
    'mmspl.models:LocalizerHead',
    'mmspl.models:Activations',
    'mmspl.models:Targets',
    'mmspl.labeling.config:LabelerConfig',
    'mmspl.structures:PointAnnotations',
    'mmspl.structures:TimeBase',
    'mmspl.errors:InputError',
    'mmspl.errors:Diagnostic',
)
REGISTRIES = ('MODELS', 'DATASETS', 'TRANSFORMS', 'METRICS', 'HOOKS', 'LOOPS', 'RUNNERS')
SECTION_HEADING = re.compile(r'(Args|Attributes|Returns|Yields|Raises):')


def iter_public_functions() -> Iterator[tuple[str, Any]]:
    """Yield the import path and the object of each public function."""
    for name in mmspl.apis.__all__:
        value = getattr(mmspl.apis, name)
        if inspect.ismodule(value):
            yield f'{value.__name__}.{name}', getattr(value, name)
        else:
            yield f'mmspl.apis.{name}', value
    for path in OTHER_FUNCTIONS:
        yield path.replace(':', '.'), pkgutil.resolve_name(path)


def iter_registered_classes(registry_name: str) -> Iterator[tuple[str, type]]:
    """Yield the name and class of each of mmspl's components in one of MMAction2's registries."""
    for name, component in sorted(getattr(registry, registry_name).module_dict.items()):
        if component.__module__.startswith('mmspl.'):
            yield name, component


def format_signature(name: str, value: Any) -> str:
    """Return a call signature with its defaults and without type annotations."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != 'self'
    ]
    return re.sub(r' at 0x\w+', '', f'{name}{inspect.Signature(parameters)}')


def format_docstring(value: Any) -> str:
    """Return a Google-style docstring as Markdown."""
    lines: list[str] = []
    section = None
    for line in re.sub(r':\w+:`|``', '`', inspect.getdoc(value) or '').splitlines():
        if heading := SECTION_HEADING.fullmatch(line):
            section = heading[1]
            lines += [f'{section}:', '']
        elif section in (None, 'Returns', 'Yields') or not line.startswith(' '):
            lines.append(line.strip() if section else line)
        elif entry := re.fullmatch(r' {4}(\S[^:]*):(.*)', line):
            lines.append(f'- `{entry[1]}`:{entry[2]}')
        else:
            lines.append(f'  {line.strip()}')
    return '\n'.join(lines)


def format_entry(name: str, value: Any, level: int = 3) -> str:
    """Return the heading, signature and docstring of a function or class."""
    signature = format_signature(name, value)
    short_name = name.rpartition('.')[2]
    return f'{"#" * level} {short_name}\n\n`{signature}`\n\n{format_docstring(value)}\n'


def build_reference() -> str:
    """Return the text of the page."""
    parts = [HEADER, '## Functions\n']
    parts += [format_entry(name, function) for name, function in iter_public_functions()]
    parts.append('## Base classes and data types\n')
    for path in BASE_CLASSES:
        base_class = pkgutil.resolve_name(path)
        parts.append(format_entry(path.replace(':', '.'), base_class))
        for name, method in vars(base_class).items():
            if inspect.isfunction(method) and method.__doc__ and not name.startswith('_'):
                parts.append(format_entry(name, method, level=4))
    for registry_name in REGISTRIES:
        parts.append(f'## Registered in {registry_name}\n')
        parts += [format_entry(*entry) for entry in iter_registered_classes(registry_name)]
    return '\n'.join(parts)


if __name__ == '__main__':
    OUTPUT_PATH.write_text(build_reference(), encoding='utf-8')
