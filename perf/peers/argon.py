"""Reduced units in the nm, ps, kJ/mol and u of GROMACS and OpenMM, with argon's parameters.

The choice matters: GROMACS sizes its list buffer from a drift that it states in these units.
"""

import math

LENGTH = 0.34
ENERGY = 0.996
MASS = 39.948
TIME = LENGTH * math.sqrt(MASS / ENERGY)
KELVIN = ENERGY / 0.00831446262
