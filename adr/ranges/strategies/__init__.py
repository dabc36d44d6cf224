"""The strategies that decide, from the policy's success, when a range widens or narrows."""

# Those that draw within the ranges, as a user's own does.
IN_RANGE_STRATEGIES = {
    "classic": "adr.ranges.strategies.classic:Classic",
    "entropy": "adr.ranges.strategies.entropy:Entropy",
    "fixed": "adr.ranges.strategies.fixed:Fixed",
}
STRATEGIES = ("adaptive", *IN_RANGE_STRATEGIES)
