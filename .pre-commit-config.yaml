# The tools are those of `make install`, so their versions are the ones in constraints.txt.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: conventions
        name: naming and docstring conventions
        entry: .venv/bin/python tools/check_conventions.py
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^mmspl/
        pass_filenames: false
      - id: import-rule
        name: import rule
        entry: .venv/bin/lint-imports
        language: system
        files: ^mmspl/
        pass_filenames: false
