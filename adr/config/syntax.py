"""Turns YAML into plain data, more strictly than PyYAML does."""

from typing import Any

import yaml

from adr.core.errors import InputError

_MAX_VALUES = 100_000
"""Aliases of aliases multiply, so that a few lines could otherwise fill any memory."""


def parse_yaml(text: str) -> object:
    try:
        data = yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{line}not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}.") from None
    return {} if data is None else data


class _StrictLoader(yaml.SafeLoader):
    """A safe loader that also refuses repeated keys, and aliases that recurse or grow too big."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._sizes: dict[yaml.Node, int] = {}

    def compose_sequence_node(self, anchor: Any) -> yaml.SequenceNode:
        node = super().compose_sequence_node(anchor)
        self._check_size(node, node.value)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a repeated key, where PyYAML silently keeps the last."""
        node = super().compose_mapping_node(anchor)
        self._check_size(node, [child for pair in node.value for child in pair])
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise InputError(f'line {key.start_mark.line + 1}: "{key.value}" appears twice.')
            seen.add(str(key.value))
        return node

    def _check_size(self, node: yaml.Node, children: list[yaml.Node]) -> None:
        where = f"line {node.start_mark.line + 1}"
        collections = (child for child in children if isinstance(child, yaml.CollectionNode))
        if any(child not in self._sizes for child in collections):
            raise InputError(f"{where}: an alias refers to something that it is part of.")
        self._sizes[node] = 1 + sum(self._sizes.get(child, 1) for child in children)
        if self._sizes[node] > _MAX_VALUES:
            raise InputError(f"{where}: holds more than {_MAX_VALUES:,} values, aliases expanded.")
