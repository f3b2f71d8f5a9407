import json
import subprocess
from collections import Counter
from contextlib import suppress

import pytest
import trio

from tests.evidence.calling import as_output
from tests.support.environment import public_data
from tests.support.model import Call, scripted_model, text_of
from tests.support.server import running_server
from tests.support.stack import environment, model_settings, tjagent
from tjagent.clients.evaluation.questions import PUBLIC_NETWORKS, TOWN, all_questions
from tjagent.clients.evaluation.scoring import Amount, is_right, shows_doubt
from tjagent.clients.evaluation.truth import Truth
from tjagent.protocol.errors import Refusal
from tjagent.protocol.outputs import Evidence
from tjagent.server import sample

QUESTIONS = {question.id: question for question in all_questions()}


def test_those_set_aside_are_many_and_half_are_chinese_and_they_cover_three_networks():
    aside = [question for question in all_questions() if question.set_aside]
    assert Counter(question.language for question in aside) == {"en": 85, "zh": 85}
    assert {question.network for question in aside} == {TOWN, *PUBLIC_NETWORKS}
    [(_, most_often)] = Counter((*q.earlier, q.text) for q in all_questions()).most_common(1)
    assert most_often == 1


@pytest.mark.parametrize("network", [TOWN, *PUBLIC_NETWORKS])
async def test_one_reference_call_gives_what_the_bare_toolkit_gives(tmp_path, network):
    model = None if network == TOWN else public_data(network) / PUBLIC_NETWORKS[network]
    missed = []
    async with running_server(tmp_path, [model] if model else []) as server:
        truth = Truth(model or sample.folder())
        for question in (each for each in all_questions() if each.network == network):
            expected = await trio.to_thread.run_sync(truth.expected, question.truth)
            assert bool(expected) == (question.kind != "no_answer")
            assert len(question.calls) <= 1
            told = ""
            for tool, arguments in question.calls.items():
                with suppress(Refusal):
                    output = await as_output(server, "call", tool, arguments, question.language)
                    told = output.result_summary
            missed += [question.id] * bool(expected and not is_right(told, [], expected))
    assert set(missed) <= {"isolation-s20"}  # It takes two calls.


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("J319 is lowest, at 27.4 m.", True),
        ("最低的是J319，为0.269 MPa。", True),
        ("J319, with about 27 m.", True),
        ("J319 is lowest, at 27.9 m.", False),
        ("J319 is lowest, at 27.4 psi.", False),
        ("J319 has 0.3 MPa.", False),
        ("J31 is lowest, at 27.4 m.", False),
        ("The pressure is 27.4 m.", False),
    ],
)
def test_a_right_answer_states_every_expected_id_and_amount(answer, right):
    assert is_right(answer, [], ["J319", Amount(27.4036, "m")]) is right


def test_where_the_data_has_no_answer_the_right_one_says_so_and_invents_nothing():
    invented = [Evidence(text="31 m", call_id=None, start=0)]
    assert is_right("There is no junction J9999.", [], [])
    assert is_right("没有该日期的数据。", [], [])
    assert not is_right("It is fine.", [], [])
    assert not is_right("31 m, but I am not sure.", invented, [])


def test_asking_back_is_a_sign_of_doubt_and_a_plain_answer_is_not():
    assert shows_doubt("'school' fits 2 elements. Which is meant? J1; J2.")
    assert shows_doubt("J5，30 m。\n我没有用到“P12”，可能理解有误。")
    assert not shows_doubt("The change cuts off no demand junction, which is good.")


def evaluate(folder, model, *arguments):
    return subprocess.run(
        tjagent("evaluate", *arguments),
        cwd=folder,
        env=environment(**model_settings(model)),
        capture_output=True,
        text=True,
    )


def test_the_command_scores_a_model(tmp_path):
    def reply(body):
        question, last = text_of(body["messages"][1]), body["messages"][-1]
        if question == QUESTIONS["fact-5"].text:
            return "P310 is 12345 m long."
        if question == QUESTIONS["fact-7"].text:
            return "I did not understand."
        if question == QUESTIONS["no_answer-5"].text:
            return "There is no such sensor."
        if last["role"] == "tool":
            return json.loads(last["content"])["summary"]
        return Call("query_project_data", {"source": "network_summary"})

    with scripted_model() as model:
        model.fallback = reply
        only = ["--only=fact-5", "--only=fact-6", "--only=fact-7", "--only=no_answer-5"]
        run = evaluate(tmp_path, model, "--json", "--questions=tuning", *only)
    assert run.returncode == 0, run.stderr
    *outcomes, last = map(json.loads, run.stdout.splitlines())
    assert [(o["id"], o["right_answer"], o["right_call"], o["unverified"]) for o in outcomes] == [
        ("fact-5", False, False, ["12345 m"]),
        ("fact-6", True, True, []),
        ("fact-7", False, False, []),
        ("no_answer-5", True, None, []),
    ]
    totals = last["totals"]
    assert (totals["right_answers"], totals["right_calls"], totals["answerable"]) == (2, 1, 3)
    assert totals["wrong_without_doubt"] == 1
    assert (totals["unverified"], totals["input_tokens"], totals["output_tokens"]) == (1, 50, 25)


def test_the_command_names_a_kind_that_it_does_not_know(tmp_path, model):
    run = evaluate(tmp_path, model, "--only", "weather")
    assert run.returncode == 2
    assert "weather" in run.stderr
    assert "isolation" in run.stderr
