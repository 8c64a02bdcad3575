"""From the network to the decider. Of the whole server, only `transport` imports grpc."""
