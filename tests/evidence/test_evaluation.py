import json
import subprocess
from collections import Counter

import pytest
import trio

from tests.evidence.calling import as_output
from tests.support.model import Call, scripted_model, text_of
from tests.support.server import running_server
from tests.support.stack import environment, model_settings, tjagent
from tjagent.clients.evaluation.questions import all_questions
from tjagent.clients.evaluation.scoring import Amount, is_right, is_shown
from tjagent.protocol.outputs import Evidence
from tjagent.server import sample
from tjagent.server.sample.streets import Town

QUESTIONS = {question.id: question for question in all_questions()}


def test_half_are_chinese_and_a_third_of_each_half_is_set_aside():
    assert Counter((q.language, q.set_aside) for q in all_questions()) == {
        ("en", False): 20,
        ("zh", False): 20,
        ("en", True): 10,
        ("zh", True): 10,
    }


async def test_each_reference_call_gives_what_the_bare_toolkit_gives(tmp_path):
    wrong = {}
    async with running_server(tmp_path) as server:
        town = Town(sample.folder())
        for question in all_questions():
            expected = await trio.to_thread.run_sync(town.expected, question.truth)
            assert bool(expected) == bool(question.calls) == (question.kind != "no_answer")
            outputs = [
                await as_output(server, "call", tool, arguments, question.language)
                for tool, arguments in question.calls.items()
            ]
            told = "\n".join(output.result_summary for output in outputs)
            if expected and not (
                is_shown([output.result for output in outputs], expected)
                and is_right(told, [], expected)
            ):
                wrong[question.id] = (list(map(str, expected)), told)
    assert wrong == {}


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
        if question == QUESTIONS["no_answer-5"].text:
            return "There is no such sensor."
        if last["role"] == "tool":
            return json.loads(last["content"])["summary"]
        return Call("query_project_data", {"source": "network_summary"})

    with scripted_model() as model:
        model.fallback = reply
        run = evaluate(tmp_path, model, "--json", "--only", "fact", "--only", "no_answer-5")
    assert run.returncode == 0, run.stderr
    *outcomes, last = map(json.loads, run.stdout.splitlines())
    assert [(o["id"], o["right_answer"], o["right_call"], o["unverified"]) for o in outcomes] == [
        ("fact-5", False, False, ["12345 m"]),
        ("fact-6", True, True, []),
        ("no_answer-5", True, None, []),
    ]
    totals = last["totals"]
    assert (totals["right_answers"], totals["right_calls"], totals["answerable"]) == (2, 1, 2)
    assert (totals["unverified"], totals["input_tokens"], totals["output_tokens"]) == (1, 40, 20)


def test_the_command_names_a_kind_that_it_does_not_know(tmp_path, model):
    run = evaluate(tmp_path, model, "--only", "weather")
    assert run.returncode == 2
    assert "weather" in run.stderr
    assert "isolation" in run.stderr
