from .locate import data_path as data_path
from .table import Table as Table
from .table import read_table as read_table
