"""Finds the server for a solver or a strategy."""

from .._async_client import AsyncClient
from .._server import Server, ServerOptions

_private: dict[str, Server] = {}


def connect(server: str | ServerOptions | None) -> AsyncClient:
    """Returns a new client, since each `eval()` has an event loop of its own. All samples share a private server."""
    if isinstance(server, str):
        return AsyncClient(server)
    key = repr(server or {})
    if key not in _private or not _private[key].running():
        _private[key] = Server(server or {})
    return AsyncClient(_private[key].address, token=_private[key].token, patience=0)
