from .mass import Mass as Mass
from .rules import RULES as RULES
from .rules import TotalConflictError as TotalConflictError
from .rules import combine as combine
from .rules import conflict as conflict
