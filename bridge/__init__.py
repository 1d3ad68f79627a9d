"""Protocol, transports, queue, client, command line and the pipeline."""

from .client import Client, JobHandle
from .protocol import BridgeError

__all__ = ["BridgeError", "Client", "JobHandle"]
