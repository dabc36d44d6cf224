"""Writes the catalogue's quantities into a user's own MuJoCo model, of any recent version."""
