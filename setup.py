"""Ships the top-level ``configs`` directory inside the package. All else is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

configs = find_namespace_packages('configs', exclude=['*__pycache__'])
setup(
    packages=[
        *find_namespace_packages(include=['mmspl', 'mmspl.*'], exclude=['*__pycache__']),
        'mmspl.configs',
        *(f'mmspl.configs.{name}' for name in configs),
    ],
    package_dir={'mmspl': 'mmspl', 'mmspl.configs': 'configs'},
    package_data={'': ['*.css', '*.html', '*.js', '*.md', '*.txt']},
)
