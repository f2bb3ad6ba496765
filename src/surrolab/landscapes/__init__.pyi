from .landscape import Landscape as Landscape
from .measures import Measures as Measures
from .sequence_model import SequenceModel as SequenceModel
from .table_model import TableModel as TableModel
from .walks import walk_measures as walk_measures
