"""The client behind `edgepick replay`. It needs the simulator, so it is no part of the SDK."""
