"""Builds the strategy that a config names: a built-in one, or a user's own."""

from adr.core import plugins
from adr.ranges.strategies.protocol import Box, Settings, Strategy

BUILT_INS = {
    "adaptive": "adr.ranges.strategies.adaptive:Adaptive",
    "classic": "adr.ranges.strategies.classic:Classic",
    "entropy": "adr.ranges.strategies.entropy:Entropy",
    "fixed": "adr.ranges.strategies.fixed:Fixed",
}


def make_strategy(box: Box, settings: Settings) -> Strategy:
    name = BUILT_INS.get(settings.strategy, settings.strategy)
    strategy: Strategy = plugins.build(name, Strategy, box, settings)
    return strategy
