"""Draw docs/penguins.png, the picture in the README.

The table is by Kristen Gorman, Palmer Station LTER.
"""

from pathlib import Path

import pandas as pd

import pureforest as pf

if __name__ == "__main__":
    here = Path(__file__).parent
    data = pf.dataset(pd.read_csv(here / "penguins.csv"), target="species")
    pf.plot(pf.build(data, max_depth=2)).savefig(here.parent / "penguins.png", dpi=130)
