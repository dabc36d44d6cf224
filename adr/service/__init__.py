"""A running service: the controller, connected to gRPC, Ray, MLflow and Prometheus."""
