"""The strategies that decide, from the policy's success, when a range widens or narrows."""
