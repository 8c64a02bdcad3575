"""`edgepick-proxy` and `edgepick-edge`, which carry HTTP/1.1 and unary gRPC. They need the `proxy` extra."""
