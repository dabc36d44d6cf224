"""Wires the parts together, and to Ray, gRPC, MLflow and Gymnasium."""
