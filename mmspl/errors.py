"""Errors in a user's files, config or options, and a report that collects them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, TypeVar

# Checks that rest on typical data. The `accept` option turns off their errors and exclusions.
HEURISTIC_CHECKS = (
    *('anomalies', 'duration', 'early_events'),
    *('late_segments', 'overlap', 'unannotated_tails'),
)
MAX_DISPLAYED_DIAGNOSTICS = 40
# An option in a message: its name in backticks, alone or with a value.
OPTION_REFERENCE = re.compile(r'`(?P<name>[a-z][a-z0-9_]*)(?:=(?P<value>[^`\n]*))?`')

Location = str | PathLike[str] | None
ResultT = TypeVar('ResultT')
ErrorT = TypeVar('ErrorT', bound='InputError')


@dataclass(frozen=True)
class Diagnostic:
    """One problem in a user's input.

    Attributes:
        message: What is wrong and how to fix it. Option names stand in backticks, alone or with a
            value, and the command line renders them as flags.
        code: The kind of problem in snake case, such as ``'missing_column'``. Programs and tests
            match this, and not the message.
        location: A path, ``path:line`` or config key, if the problem has one.
        option: The name of the option that resolves the problem, if one does.
    """

    message: str
    code: str
    location: str | None = None
    option: str | None = None

    def __str__(self) -> str:
        return f'{self.location}: {self.message}' if self.location else self.message


class InputError(ValueError):
    """A user's files, config or options are invalid.

    The ``mmspl`` command prints it without a traceback.

    Args:
        message: See :class:`Diagnostic`.
        code: The kind of problem.
        location: A path, ``path:line`` or config key.
        option: The option that resolves the problem.
        details: Further diagnostics, which are displayed on the following lines.

    Attributes:
        diagnostics: Every problem. ``code``, ``location`` and ``option`` are those of the first.
    """

    def __init__(
        self,
        message: str,
        *,
        code: str,
        location: Location = None,
        option: str | None = None,
        details: Iterable[Diagnostic] = (),
    ) -> None:
        first = Diagnostic(message, code, None if location is None else str(location), option)
        self.diagnostics = (first, *details)
        super().__init__(str(first))
        self.code, self.location, self.option = first.code, first.location, first.option

    @classmethod
    def from_diagnostics(cls: type[ErrorT], diagnostics: Iterable[Diagnostic]) -> ErrorT:
        """Return one error that reports all of at least one diagnostic."""
        first, *details = diagnostics
        return cls(
            first.message,
            code=first.code,
            location=first.location,
            option=first.option,
            details=details,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_diagnostics, (self.diagnostics,)

    def __str__(self) -> str:
        lines = [str(diagnostic) for diagnostic in self.diagnostics[:MAX_DISPLAYED_DIAGNOSTICS]]
        if omitted_count := len(self.diagnostics) - len(lines):
            lines.append(f'... and {omitted_count} more')
        return '\n'.join(lines)


class MissingInputError(InputError):
    """A named file or directory does not exist."""


def validate_count(name: str, value: object, minimum: int = 1) -> int:
    """Return a setting as an integer, accepting whole floats such as ``1e3``.

    Args:
        name: The setting's name, for the error.
        value: Its value.
        minimum: The smallest valid value.

    Raises:
        InputError: If ``value`` is not a whole number in ``[minimum, 2**32)``.
    """
    if not isinstance(value, int | float) or not minimum <= value < 2**32 or value % 1:
        raise InputError(
            f'`{name}` must be an integer of at least {minimum}, not {value!r}.',
            code='invalid_value',
            option=name,
        )
    return int(value)


@dataclass
class ValidationReport:
    """The outcome of validating some input, so that all errors are reported together.

    Attributes:
        accept: The ``HEURISTIC_CHECKS`` whose errors are downgraded to warnings.
        errors: Problems that stop a run.
        warnings: Problems that do not.
        notes: What was skipped or merged.
        has_missing_input: Whether one of the errors is a missing file or directory.
    """

    accept: Sequence[str] = ()
    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_missing_input: bool = False

    def __post_init__(self) -> None:
        self.accept = [self.accept] if isinstance(self.accept, str) else self.accept
        if unknown_checks := sorted(set(self.accept) - set(HEURISTIC_CHECKS)):
            raise InputError(
                f'`accept` takes {", ".join(HEURISTIC_CHECKS)}; not {unknown_checks[0]!r}.',
                code='invalid_value',
                option='accept',
            )

    def add_error(
        self, message: str, *, code: str, location: Location = None, option: str | None = None
    ) -> None:
        """Record one error.

        Args:
            message: See :class:`Diagnostic`.
            code: The kind of problem.
            location: A path, ``path:line`` or config key.
            option: The option that resolves the problem.
        """
        location = None if location is None else str(location)
        self.errors.append(Diagnostic(message, code, location, option))

    def add_heuristic_errors(self, check: str, diagnostics: Sequence[Diagnostic]) -> None:
        """Record what a heuristic check found: as errors, or as warnings if it is accepted.

        Args:
            check: One of ``HEURISTIC_CHECKS``.
            diagnostics: Its findings, which may be none.
        """
        if check in self.accept:
            self.warnings += map(str, diagnostics)
        elif diagnostics:
            first, *others = diagnostics
            remedy = f"If this is intended, use `accept={check}` (accept=['{check}'] in a config)."
            message = f'{first.message} {remedy}'
            self.errors += [replace(first, message=message, option='accept'), *others]

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Record an ``InputError`` or ``OSError`` that the block raises, and continue after it."""
        try:
            yield
        except InputError as error:
            self.errors += error.diagnostics
            self.has_missing_input |= isinstance(error, MissingInputError)
        except OSError as error:
            self.add_error(str(error), code='os_error')

    def map_names(
        self, names: Iterable[str], function: Callable[[str], ResultT]
    ) -> dict[str, ResultT]:
        """Return ``function(name)`` by name, recording and omitting those for which it fails.

        Args:
            names: Names of videos or files.
            function: Called once for each name.
        """
        results = {}
        for name in names:
            with self.collect_errors():
                results[name] = function(name)
        return results

    def raise_errors(self) -> None:
        """Raise one ``InputError`` with the distinct errors, if there are any."""
        if self.errors:
            raise InputError.from_diagnostics(dict.fromkeys(self.errors))
