"""A model in other forms: text, rules and pictures to read, and SQL and Python to run."""

from pureforest.rendering.text import to_dict, to_text

__all__ = ["to_dict", "to_text"]
