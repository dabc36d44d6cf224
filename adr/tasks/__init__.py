"""Tasks: the rules of an episode, the built-in ones, and the environment that runs them."""
