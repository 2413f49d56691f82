"""Built-in datasets. Module `x` here, with a docstring and a `frame()`, is `sample:x`."""

import pkgutil

SAMPLE_IDS = tuple(f"sample:{module.name}" for module in pkgutil.iter_modules(__path__))
