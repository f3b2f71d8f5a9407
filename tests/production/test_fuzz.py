"""Schemathesis over our own OpenAPI document: whatever it sends, no answer is a 500."""

import httpx
import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tjagent.api.app import all_routes

EXAMPLES = 12


@pytest.fixture(scope="module")
def api(stack):
    headers = {"Authorization": f"Bearer {stack.token('fuzzer')}", "X-Project-Id": stack.project_id}
    with httpx.Client(base_url=stack.url, headers=headers, trust_env=False, timeout=120) as http:
        yield http, schemathesis.openapi.from_dict(http.get("/openapi.json").json())


@pytest.mark.parametrize("endpoint", [r.endpoint for r in all_routes()], ids=lambda e: e.name)
def test_no_request_gets_a_500(endpoint, api, stack):
    http, schema = api
    operation = schema[endpoint.path][endpoint.method]
    session_id = http.post("/api/v1/agent/chat/session").json()["session_id"]
    modes = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]
    statuses = set()

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(st.one_of(modes), st.booleans())
    def fuzz(case, in_a_real_session):
        if in_a_real_session:  # A made-up one would end nearly every request at a 404.
            for fields in (case.path_parameters, case.body):
                if isinstance(fields, dict) and "session_id" in fields:
                    fields["session_id"] = session_id
        response = case.call(base_url=stack.url, headers=dict(http.headers), timeout=120)
        statuses.add(response.status_code)
        assert response.status_code < 500, (case.as_curl_command(), response.text)
        assert b"internal_error" not in response.content, case.as_curl_command()

    fuzz()
    assert statuses - {401}, "no request got past authentication"
