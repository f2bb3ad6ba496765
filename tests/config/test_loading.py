import pytest

from surrolab import InputError
from surrolab.config.loading import parse_yaml, read_config_file, read_yaml
from surrolab.config.models import SuggestPlan


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "got nothing"),
        ("[1]", r"expected a mapping of keys to values, got \[1\]"),
        ("race:\n\tbudget: 3", "line 2"),
        ("a: {b: 1}\nc: 2\na: {d: 3}", 'duplicate key "a".*\n  line 3'),
        ("title: 2025-02-30", "day"),
    ],
)
def test_read_yaml_names_file_and_cause_for_invalid_document(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        read_yaml(tmp_path / "study.yaml")
    assert str(error.value).startswith(str(tmp_path / "study.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_yaml_decodes_unicode_with_crlf(tmp_path, encoding):
    (tmp_path / "study.yaml").write_text("title: Tušar\nseed: 1\n", encoding=encoding, newline="\r\n")
    assert read_yaml(tmp_path / "study.yaml") == {"title": "Tušar", "seed": 1}


def test_parse_yaml_follows_version_1_2():
    assert parse_yaml("{a: 1e-6, b: '1e-6', NO: 010, c: off}", "") == {"a": 1e-6, "b": "1e-6", "NO": 10, "c": "off"}


def test_parse_yaml_reads_unquoted_no_as_false_under_options():
    options = parse_yaml("options: {a: no, b: 'no', c: On, d: none, surrogate_options: {e: off}}", "")["options"]
    assert options == {"a": False, "b": "no", "c": True, "d": "none", "surrogate_options": {"e": False}}


def test_read_config_file_names_file_and_key_for_invalid_value(tmp_path):
    (tmp_path / "plan.yaml").write_text("objectives: {y: maximze}")
    with pytest.raises(InputError, match=r"plan\.yaml: .* objectives\.y: 'maximze'\. Did you mean 'maximize'"):
        read_config_file(tmp_path / "plan.yaml", SuggestPlan)


@pytest.mark.parametrize("labels", ["NO, 3:1, 010, 12E4", "0x1F, 1_2, 2024-01-05, null", "1.1, 1.10", "None, +IPTG"])
def test_parse_yaml_keeps_labels_as_typed(labels):
    document = parse_yaml(f"variables: {{260: {{choices: [{labels}]}}}}\nfirst: [{{260: 007}}]\nbudget: 1_000", "")
    assert document == {
        "variables": {"260": {"choices": labels.split(", ")}},
        "first": [{"260": "007"}],
        "budget": 1000,
    }


def test_parse_yaml_keeps_numeric_choices_as_numbers():
    assert parse_yaml("variables: {a: {choices: [0.50, 1e-3, 4, 0]}}", "")["variables"]["a"]["choices"] == [
        0.5,
        1e-3,
        4,
        0,
    ]
