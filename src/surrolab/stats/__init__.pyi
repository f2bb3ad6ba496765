from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .comparison import compare_ranks as compare_ranks
from .omnibus import omnibus_test as omnibus_test
from .posthoc import posthoc_test as posthoc_test
from .ranking import Ranking as Ranking
from .ranking import dsc_rank as dsc_rank
