"""Code generated from protos/adr/v1 by `make protos`."""
