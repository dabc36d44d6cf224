"""The gRPC server: its calls, who may make them, and their limits."""
