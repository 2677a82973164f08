"""Modules of co-expressed genes, from a network of their best neighbours.

`peaks` finds the network's dense places, and `search` grows a module from each: it joins modules that are alike, and
gives every gene to the one whose eigengene it follows best. `eigengenes` has the launches for that. `chance` then keeps
only the modules that stand out from shuffled data. docs/reference/methods.md has the method.
"""

from clcluster.modules.search import Modules, find_modules

__all__ = ["Modules", "find_modules"]
