"""The RPCs. Each reads its request, calls the engine, and writes its response."""
