"""Connects other people's trainers and simulators to the ranges."""
