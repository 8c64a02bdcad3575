"""The transport: the only part of the SDK that knows of gRPC."""
