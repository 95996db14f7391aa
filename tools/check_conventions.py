"""Check the naming and docstring conventions that ruff has no rule for.

Usage: python tools/check_conventions.py PATH...

- A function's name is a verb and a noun. Properties, dunders, pytest fixtures and the methods that
  a framework names are exempt.
- A public function of the package with two or more parameters documents them under ``Args:``.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

VERBS = frozenset(Path(__file__).with_name('verbs.txt').read_text().split())
# Names that Python, torch, mmengine or another library prescribes.
FRAMEWORK_NAME = re.compile(
    r'__\w+__|(before|after|on|pytest|do)_\w+|main|run|forward|backward|loss|predict|train|process'
    r'|evaluate|state_dict|close|read|write|seek|flush|emit|filter|format|transform|dispatch|copy|fit'
    r'|split|slice|concatenate|start|stop|cancel|step|update|apply|soft_nms'
)
# The commands, and the names in the public API, which users' programs depend on.
PUBLIC_API_NAME = re.compile(
    r'test|label|extract|summarize|merge|validate|prepare|assign|probe|inference_localizer'
    r'|class_axes|tensor|class_findings|item_means|recognises|text_of|time_of|add|reading'
    r'|summary|table|by_class|at_cut'
)
EXEMPT_DECORATORS = re.compile(r'property|\.setter|fixture|overload|composite')


def iter_violations(path: Path) -> Iterator[str]:
    """Yield a line for each violation in one Python file."""
    tree = ast.parse(path.read_text(encoding='utf-8'))
    for node in ast.walk(tree):
        if isinstance(node, FunctionNode) and not is_exempt(node) and not is_verb_noun(node.name):
            yield f'{path}:{node.lineno}: {node.name} is not a verb (tools/verbs.txt) and a noun'
    if 'mmspl' in path.parts:
        for node in iter_public_functions(tree):
            if count_parameters(node) >= 2 and 'Args:' not in (ast.get_docstring(node) or ''):
                yield f'{path}:{node.lineno}: {node.name} has no Args: section'


def is_exempt(node: FunctionNode) -> bool:
    """Return whether a convention other than verb and noun names the function."""
    decorators = ' '.join(map(ast.unparse, node.decorator_list))
    name = node.name if node.name.startswith('__') else node.name.lstrip('_')
    return bool(
        EXEMPT_DECORATORS.search(decorators)
        or FRAMEWORK_NAME.fullmatch(name)
        or PUBLIC_API_NAME.fullmatch(name)
    )


def is_verb_noun(name: str) -> bool:
    """Return whether a name has several words, of which the first is a verb."""
    verb, *other_words = name.strip('_').split('_')
    return verb in VERBS and bool(other_words)


def iter_public_functions(parent: ast.Module | ast.ClassDef) -> Iterator[FunctionNode]:
    """Yield the public functions of a module, and the public methods of its public classes."""
    for node in parent.body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith('_'):
            yield from iter_public_functions(node)
        elif isinstance(node, FunctionNode) and not node.name.startswith('_'):
            is_override = any('override' in ast.unparse(name) for name in node.decorator_list)
            if not is_override:
                yield node


def count_parameters(node: FunctionNode) -> int:
    """Return the number of named parameters, without ``self`` and ``cls``."""
    parameters = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
    return sum(parameter.arg not in ('self', 'cls') for parameter in parameters)


def main() -> int:
    """Print the violations below the given paths, and return the exit status."""
    roots = map(Path, sys.argv[1:])
    paths = [path for root in roots for path in (root.rglob('*.py') if root.is_dir() else [root])]
    violations = [line for path in sorted(paths) for line in iter_violations(path)]
    for line in violations:
        print(line)
    return 1 if violations else 0


if __name__ == '__main__':
    sys.exit(main())
