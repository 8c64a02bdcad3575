"""The transport: the only part of the server that knows of gRPC."""
