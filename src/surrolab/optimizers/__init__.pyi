from .journal.file import read_journal as read_journal
from .protocol import Optimizer as Optimizer
from .protocol import Receptive as Receptive
from .protocol import Steps as Steps
from .protocol import Trial as Trial
