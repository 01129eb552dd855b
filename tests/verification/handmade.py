"""Trees written in a line: a leaf is its answer, a branch is `(feature, cut, *children)`."""

import pureforest as pf

CLASSES = ("no", "yes")


def tree_of(features, outline, classes=CLASSES, ranges=()):
    """A class stands for a pure leaf, a list for class weights, a number for a mean."""

    def node(part):
        if isinstance(part, tuple):
            name, cut, *parts = part
            children = [node(each) for each in parts]
            return pf.Branch(pf.Split(pf.Question(name, cut), 0), children, children[0].summary, 0)
        if not classes:
            return pf.Leaf(pf.Moments(1, part, 0), 0)
        weights = part if isinstance(part, list) else [label == part for label in classes]
        return pf.Leaf(pf.Counts(classes, weights), 0)

    features = [pf.Feature(each) if isinstance(each, str) else each for each in features]
    return pf.Tree.from_root(pf.Schema(features, "y", classes, ranges=ranges), node(outline))


def deep_tree():
    """1,199 questions on one path."""
    return pf.build(pf.dataset({"x": list(range(1200)), "y": ["no", "yes"] * 600}))


COLOR = pf.Feature("color", "category", ["blue", "green", "red"])
SIZE = pf.Feature("size", "ordinal", ["small", "medium", "large"])
