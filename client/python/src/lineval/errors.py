"""What goes wrong with a request. A run that fails is no error: its state says so."""

import re
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2


class LinevalError(Exception):
    """A request that was wrong or couldn't be served.

    `reason` is a stable name, such as RUN_NOT_FOUND, and `field` is the path of
    the request's field at fault, if one is.
    """

    code = grpc.StatusCode.UNKNOWN

    def __init__(self, message: str, reason: str = "", field: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.field = field


class InvalidArgumentError(LinevalError, ValueError):
    """A field of the spec or the request is wrong."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class NotFoundError(LinevalError):
    """There is no such run, step, suite or handle."""

    code = grpc.StatusCode.NOT_FOUND


class AlreadyExistsError(LinevalError):
    """The id belongs to a run with another spec."""

    code = grpc.StatusCode.ALREADY_EXISTS


class FailedPreconditionError(LinevalError):
    """The run or the server isn't in a state that allows this."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class AbortedError(LinevalError):
    """Someone else has answered that step differently."""

    code = grpc.StatusCode.ABORTED


class ResourceExhaustedError(LinevalError):
    """The request or its reply passes a limit on size."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class PermissionDeniedError(LinevalError):
    """The server doesn't allow the spec's command."""

    code = grpc.StatusCode.PERMISSION_DENIED


class UnauthenticatedError(LinevalError):
    """The token is missing or wrong."""

    code = grpc.StatusCode.UNAUTHENTICATED


class UnavailableError(LinevalError):
    """The server or its database can't be reached, or a private server can't start."""

    code = grpc.StatusCode.UNAVAILABLE


_BY_CODE = {kind.code: kind for kind in LinevalError.__subclasses__()}


def invalid(field: str, problem: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{field}: {problem}", "INVALID_FIELD", field)


def unreachable(address: str, cause: str) -> UnavailableError:
    return UnavailableError(
        f"can't reach lineval at {address} ({cause}); start it with `lineval serve`, or check the address and TLS",
        "SERVER_UNREACHABLE",
    )


def typed(failure: Any, address: str) -> LinevalError:
    """Reads a grpc.RpcError, blocking or asyncio."""
    code, message = failure.code(), failure.details() or ""
    info = error_details_pb2.ErrorInfo()
    for key, value in failure.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    if code == grpc.StatusCode.UNAVAILABLE and not info.reason:
        return unreachable(address, " ".join(re.sub(r".*last error: [A-Z_]+: \S+: ", "", message).split()))
    error = _BY_CODE.get(code, LinevalError)(message, info.reason, info.metadata.get("field", ""))
    error.code = code
    return error
