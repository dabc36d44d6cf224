"""System identification: from a robot's logs to evidence about its parameters."""
