import json
import re
import subprocess
import sys

import httpx
import psutil
import pytest

from surrolab.service.app import MAX_BODY_BYTES


@pytest.fixture(scope="module")
def server():
    command = [sys.executable, "-c", "from surrolab.cli.main import main; main()", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def client(server):
    with httpx.Client(base_url=server[1], timeout=120, trust_env=False, auth=("any", "one")) as client:
        yield client


def approximate_json(recorded):
    """Wrap the floats of `recorded` in `pytest.approx`, at the precision of DSCTool's 1 - cdf."""
    if isinstance(recorded, dict):
        return {key: approximate_json(value) for key, value in recorded.items()}
    if isinstance(recorded, list):
        return [approximate_json(value) for value in recorded]
    return pytest.approx(recorded, rel=1e-9, abs=1e-15) if isinstance(recorded, float) else recorded


def build_request(samples, problems=("p",), **extra_fields):
    data = [
        {"algorithm": name, "problems": [{"name": p, "data": runs} for p in problems]} for name, runs in samples.items()
    ]
    return {"method": {"name": "KS", "alpha": 0.05}, "data": data} | extra_fields


def get_ranks(response):
    return {cell["algorithm"]: cell["rank"] for cell in response.json()["result"]["ranked_matrix"][0]["result"]}


def test_service_reproduces_recorded_responses(client, reference):
    paths = sorted(reference.glob("dsctool/**/*_request.json"))
    assert len(paths) >= 39
    for path in paths:
        response = client.post(path.stem.split("_")[0], json=json.loads(path.read_text()))
        recorded = json.loads(path.with_name(path.name.replace("request", "response")).read_text())
        assert response.json() == approximate_json(recorded), path


def test_service_supports_r_client_session(client):
    base_url = client.base_url.join("/dsc-1.5/service/")
    assert client.post(base_url.join("manage/user"), json={"username": "u", "password": "p"}).status_code == 200
    text_samples = {name: [str(10 * a + run) for run in range(8)] for a, name in enumerate("ab")}
    ranked = client.post(base_url.join("rank"), json=build_request(text_samples, "pqrst")).json()["result"]
    method = {"name": ranked["valid_methods"][0], "alpha": "0.05"}
    omnibus = client.post(base_url.join("omnibus"), json=ranked | {"method": method}).json()["result"]
    assert (omnibus["p_value"], omnibus["message"]) == (1 / 32, "The null hypothesis is rejected.")
    for k, n in [(2, 5), (5, 2)]:
        response = client.post(base_url.join("posthoc"), json=omnibus | {"k": k, "n": n, "base_algorithm": "a"}).json()
        assert response["result"]["adjusted_p_values"][0]["algorithms"][0]["value"] == pytest.approx(-(5**0.5))


def test_ensemble_and_multiobjective_endpoints_return_ranks(client, rng):
    def build_matrix(*order):
        return [{"problem": "p", "result": [{"algorithm": a, "rank": r} for a, r in zip("ab", order, strict=True)]}]

    body = {
        "method": "hierarchical",
        "ensembles": {"hv": build_matrix(2, 1), "gd": build_matrix(1, 2), "ep": build_matrix(2, 1)},
    }
    prepared = client.post("support/create/ensemble", json=body).json()["result"]
    assert get_ranks(client.post("ensemble", json=prepared)) == {"a": 2, "b": 1}
    sets = {"far": rng.normal(9, 1, (7, 5, 2)).tolist(), "near": rng.normal(0, 1, (7, 5, 2)).tolist(), "none": [[]] * 7}
    assert get_ranks(client.post("multiobjective", json=build_request(sets))) == {"near": 1, "far": 2, "none": 3}


def test_rank_endpoint_notes_too_few_runs(client):
    assert (
        "Too few runs"
        in client.post("rank", json=build_request({"a": [1, 2], "b": [8, 9]})).json()["result"]["notes"][0]
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("rank", {}, 422, "method: Field required"),
        ("rank", build_request({"a": [1], "b": [2, "x"]}), 422, "data[1].problems[0].data[1]"),
        ("rank", build_request({"a": [1], "b": ["NaN"]}), 400, "b on p has the value nan"),
        ("rank", build_request({"a": [1]}), 400, "at least two algorithms"),
        ("rank", build_request({"a": [1], "b": [2]}, "pp"), 400, "listed twice"),
        ("rank", build_request({"a": [1], "b": [2]}, method={"name": "t"}), 400, "Unknown test"),
        ("rank", build_request({"a": [1], "b": [2]}, epsilon=1, monte_carlo_iterations=10**9), 413, "Monte Carlo"),
        ("rank", build_request({str(a): [1] for a in range(501)}), 400, "limits are 500 algorithms"),
        ("multiobjective", build_request({"a": [[[1, 2]]], "b": [[[1]]]}), 400, "same number of objectives"),
        ("multiobjective", build_request({str(a): [[[1, 2]]] * 30 for a in range(90)}), 413, "Too many algorithms"),
        ("ensemble", {"method": "best", "ensembles": {}}, 400, "Unknown ensemble"),
        ("rnak", {}, 404, "see /docs"),
    ],
)
def test_service_rejects_invalid_request_with_message(client, path, body, status, message):
    response = client.post(path, json=body)
    assert (response.status_code, response.json()["success"]) == (status, False)
    assert message in response.json()["message"]


def test_service_rejects_malformed_or_oversized_body(client):
    json_headers = {"content-type": "application/json"}
    assert "not valid JSON" in client.post("rank", content="{", headers=json_headers).text
    assert client.post("rank", data={"a": 1}).status_code == 415
    assert client.post("rank", content=bytes(MAX_BODY_BYTES + 1), headers=json_headers).status_code == 413
    assert client.post("rank", content=iter([bytes(MAX_BODY_BYTES // 9)] * 10), headers=json_headers).status_code == 413


def test_service_publishes_openapi_and_binds_loopback_only(server, client):
    paths = client.get(client.base_url.join("/openapi.json")).json()["paths"]
    assert {"rank", "ensemble", "multiobjective", "omnibus", "posthoc"} <= {path.split("/")[-1] for path in paths}
    assert {connection.laddr.ip for connection in psutil.Process(server[0].pid).net_connections()} == {"127.0.0.1"}
    assert client.post("manage/user", headers={"host": "elsewhere.invalid"}).status_code == 400


def test_docs_page_loads_only_resources_that_the_service_serves(client):
    paths = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", client.get(client.base_url.join("/docs")).text)
    assert len(paths) >= 3
    assert all(re.match(r"/\w", path) for path in paths)
    assert {client.get(client.base_url.join(path)).status_code for path in paths} == {200}
