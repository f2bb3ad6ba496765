import pytest

from surrolab.data import read_table
from surrolab.experiments.columns import list_other_columns
from surrolab.experiments.parsing import parse_experiments
from surrolab.problems.outputs import OutputSpec


@pytest.fixture
def parse_csv(tmp_path):
    """Return a function that parses CSV text in which every column that is not an output is an input."""

    def parse_text(text, output_spec=None, variables=None, ignored=(), **options):
        (tmp_path / "table.csv").write_text(text)
        table, output_spec = read_table(tmp_path / "table.csv"), output_spec or OutputSpec({"y": "maximize"})
        inputs = list_other_columns(table, [*output_spec.names, *ignored])
        return parse_experiments(table, inputs, output_spec, variables or {}, **options)

    return parse_text
