"""A model in other forms: text, rules and pictures to read, and SQL and Python to run."""

from pureforest.rendering.dot import to_dot
from pureforest.rendering.explanations import Decision, Explanation, explain
from pureforest.rendering.html import to_html
from pureforest.rendering.plots import plot
from pureforest.rendering.python import to_python
from pureforest.rendering.sentences import Rule, Rules, rules
from pureforest.rendering.sql import to_sql
from pureforest.rendering.text import to_dict, to_text

__all__ = [
    "Decision",
    "Explanation",
    "Rule",
    "Rules",
    "explain",
    "plot",
    "rules",
    "to_dict",
    "to_dot",
    "to_html",
    "to_python",
    "to_sql",
    "to_text",
]
