"""How large a model may be. What growing makes, loading accepts."""

# The engine numbers classes in 16 bits.
MAX_CLASSES = 50_000
MAX_NODES = 200_000_000
# Every node holds a weight for every class.
MAX_CLASS_CELLS = 1_000_000_000
