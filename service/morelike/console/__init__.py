"""The web console: static files, and a bridge from JSON over HTTP to the gRPC API."""
