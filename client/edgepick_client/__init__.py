"""The device SDK and the edge reporter. Importing this loads only grpcio and protobuf."""

from edgepick_client.device.device import AsyncDevice, Device
from edgepick_client.edge.reporter import Reporter
from edgepick_client.errors import (
    CredentialError,
    DeadlinePassed,
    EdgepickError,
    InvalidQuery,
    InvalidTask,
    NoPlacement,
    PartlyDelivered,
)
from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.task_context import TaskContext
from edgepick_client.values import Decision, Edge, Result, Split, Task, Timed

__all__ = [
    "AsyncDevice",
    "CredentialError",
    "Credentials",
    "DeadlinePassed",
    "Decision",
    "Device",
    "Edge",
    "EdgepickError",
    "InvalidQuery",
    "InvalidTask",
    "NoPlacement",
    "PartlyDelivered",
    "Reporter",
    "Result",
    "Split",
    "Task",
    "TaskContext",
    "Timed",
]
