"""The port and token of a project's page, stored so that an open tab survives a restart."""

import os
import secrets
import socket
from contextlib import suppress

import msgspec

from mmspl.annotate.project_paths import ProjectPaths
from mmspl.errors import InputError

HOST = '127.0.0.1'


class Address(msgspec.Struct, forbid_unknown_fields=True):
    """The content of ``address.json``.

    Attributes:
        project_directory: The encoded path of the project that the address belongs to. A copy of
            the project gets a new token, so that it does not serve the original's tabs.
        token: The secret first component of every URL path.
        port: The last port, or 0 if there is none.
    """

    project_directory: bytes = msgspec.field(name='folder')
    token: str = msgspec.field(name='token')
    port: int = msgspec.field(name='port', default=0)

    def format_url(self, token: str | None = None) -> str:
        """Return the page's URL, with ``token`` in place of the project's if there is one."""
        return f'http://{HOST}:{self.port}/{token or self.token}/'


def generate_token() -> str:
    """Return a random secret for a URL path."""
    return secrets.token_urlsafe(24)


def load_address(paths: ProjectPaths) -> Address:
    """Return the project's stored address, or a new one without a port."""
    project_directory = os.fsencode(paths.root)
    with suppress(OSError, msgspec.DecodeError):
        address = msgspec.json.decode(paths.address.read_bytes(), type=Address)
        if address.project_directory == project_directory:
            return address
    return Address(project_directory, generate_token())


def open_listener(paths: ProjectPaths, port: int | None) -> tuple[socket.socket, Address]:
    """Listen on the loopback interface, and store the address.

    Args:
        paths: The project's paths.
        port: The port. If None, the project's last port, or any free one if that is in use.

    Returns:
        The listening socket and its address.

    Raises:
        InputError: If ``port`` is invalid or in use.
    """
    last_address = load_address(paths)
    try:
        listener = socket.create_server((HOST, last_address.port if port is None else port))
    except (OSError, OverflowError) as error:
        if port is not None:
            raise InputError(
                f'Cannot listen on port {port}: {error}.', code='port_unavailable', option='port'
            ) from None
        listener = socket.create_server((HOST, 0))
    address = msgspec.structs.replace(last_address, port=listener.getsockname()[1])
    if address != last_address:
        # Restrict the permissions before the token is written.
        paths.address.touch(0o600)
        paths.address.chmod(0o600)
        paths.address.write_bytes(msgspec.json.encode(address))
    return listener, address
