"""Fits through contact: of robots that walk, and of objects that are thrown."""
