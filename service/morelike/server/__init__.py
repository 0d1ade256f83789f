"""The gRPC server and the process around it."""
