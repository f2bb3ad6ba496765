from .forest import Forest as Forest
from .gpy import ExactGP as ExactGP
from .gpy import SparseGP as SparseGP
from .kriging import Kriging as Kriging
from .validation import cross_validate as cross_validate
