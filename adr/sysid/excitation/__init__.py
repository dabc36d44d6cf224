"""Designs the commands of the next identification experiment."""
