"""Parses the logs of real robots: files go in, signals in SI units come out."""
