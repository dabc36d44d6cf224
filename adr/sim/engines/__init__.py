"""The simulators. A new one gets a package here, follows `protocol`, and is named in `registry`."""
