"""The strategies by name."""

from adr import plugins
from adr.ranges.strategy import Box, Settings, Strategy

BUILT_INS = {
    "adaptive": "adr.ranges.adaptive:Adaptive",
    "classic": "adr.ranges.classic:Classic",
    "entropy": "adr.ranges.entropy:Entropy",
    "fixed": "adr.ranges.classic:Fixed",
}


def make_strategy(box: Box, settings: Settings) -> Strategy:
    name = BUILT_INS.get(settings.strategy, settings.strategy)
    strategy: Strategy = plugins.build(name, Strategy, box, settings)
    return strategy
