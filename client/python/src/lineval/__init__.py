"""Client for lineval, which runs multi-step LLM evals within a token budget.

with lineval.Client.start() as client:
    run = client.run({"input": "1", "limits": {"max_steps": 3}}, eval=lambda prompt: prompt.previous + "0")

The generated messages are in `lineval.v1`.
"""

from ._async_client import AsyncClient
from ._client import Client
from ._decode import parse
from ._fit import FitOptions, Fitted
from ._messages import PEEK_TOOL
from ._recorded import AsyncRecordedLoop, FittedRequest, RecordedLoop, RecordOptions
from ._report import SuiteReport
from ._runs import Answer, Spec
from ._server import ServerOptions
from ._specfile import load_spec, load_suite
from ._suites import SuiteOptions
from .errors import (
    AbortedError,
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    LinevalError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from .v1.call_pb2 import Media, ToolCall, ToolResult
from .v1.prompt_pb2 import Prompt, Role, Tier
from .v1.run_pb2 import Run, RunState, Step, StopReason, Usage
from .v1.spec_pb2 import RunSpec
from .v1.suite_pb2 import SampleResult, SuiteSpec
from .v1.suite_service_pb2 import SuiteProgress

__all__ = [
    "PEEK_TOOL",
    "AbortedError",
    "AlreadyExistsError",
    "Answer",
    "AsyncClient",
    "AsyncRecordedLoop",
    "Client",
    "FailedPreconditionError",
    "FitOptions",
    "Fitted",
    "FittedRequest",
    "InvalidArgumentError",
    "LinevalError",
    "Media",
    "NotFoundError",
    "PermissionDeniedError",
    "Prompt",
    "RecordOptions",
    "RecordedLoop",
    "ResourceExhaustedError",
    "Role",
    "Run",
    "RunSpec",
    "RunState",
    "SampleResult",
    "ServerOptions",
    "Spec",
    "Step",
    "StopReason",
    "SuiteOptions",
    "SuiteProgress",
    "SuiteReport",
    "SuiteSpec",
    "Tier",
    "ToolCall",
    "ToolResult",
    "UnauthenticatedError",
    "UnavailableError",
    "Usage",
    "load_spec",
    "load_suite",
    "parse",
]
