"""The strategies that decide, from the policy's success, when a range widens or narrows."""

STRATEGIES = {
    "adaptive": "adr.ranges.strategies.adaptive.strategy:Adaptive",
    "classic": "adr.ranges.strategies.classic:Classic",
    "entropy": "adr.ranges.strategies.entropy:Entropy",
    "fixed": "adr.ranges.strategies.fixed:Fixed",
}
