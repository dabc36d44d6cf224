"""`adr init` and `adr check`: writes a first config, and tests a config before training."""
