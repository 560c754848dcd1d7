"""See what would change by just renaming the checkpoint's optimizer, and how AdaBound departs from its paper."""

from pathlib import Path

import migration

print(migration.compare(Path(__file__).with_name("waves_2018.h5"), against="stock"), end="\n\n")
print(migration.compare("AdaBound", against="paper", plot="adabound.png"))
