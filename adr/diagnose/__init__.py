"""Which assumption of a simulation is wrong, from logs and a function that replays them."""
