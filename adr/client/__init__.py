"""The client of a service: `adr.connect`, and a robot's `adr.Outbox`."""
