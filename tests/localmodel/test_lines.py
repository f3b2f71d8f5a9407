"""The tiny model's lines, and what is said around them. No model runs here."""

from datetime import UTC

import pytest

from tjagent.clients.evaluation.questions import all_questions
from tjagent.hydraulics.clock import Clock
from tjagent.hydraulics.notes import Notes
from tjagent.localmodel import replies
from tjagent.localmodel.following import whole_line
from tjagent.localmodel.lines import NO_CALL, call_of, is_sound, keys_of, parts_of
from training.examples import examples

EXAMPLES = list(examples(3000, seed=0))


def test_every_line_that_is_taught_is_a_call_that_its_tool_takes():
    for line in {whole_line(each.call, each.previous) for each in EXAMPLES} - set(NO_CALL):
        verb, parts = parts_of(line)
        assert all(value in (keys_of(verb)[key] or [value]) for key, value in parts), line
        assert is_sound(line), line


def test_every_hour_that_is_taught_can_be_read():
    clock = Clock(0, weekly=False, zone=UTC)
    parts = {part for each in EXAMPLES for part in parts_of(each.call)[1]}
    said = {value for key, value in parts if key in ("hour", "when")} - {"peak", "end"}
    assert all(clock.span(each, Notes()).last <= 120 for each in said)


@pytest.mark.parametrize(
    ("previous", "line", "whole"),
    [
        ("S; elements J1; hour 7", "hour 9", "S; elements J1; hour 9"),
        ("S; elements J1; hour 7", "aggregate min", "S; elements J1; aggregate min"),
        ("S; aggregate min; hour 7", "hour 9", "S; aggregate min; hour 9"),
        ("S; below 20", "above 60", "S; above 60"),
        (
            "S; change valve_setting; id V; value 20",
            "value 25",
            "S; change valve_setting; id V; value 25",
        ),
        (
            "S; change close_link; id P1",
            "change close_link; id P2",
            "S; change close_link; id P1; change close_link; id P2",
        ),
        (
            "S; change scale_demand; value 2; hour 7",
            "change scale_demand; value 3",
            "S; hour 7; change scale_demand; value 3",
        ),
        ("R; zone A; start 2026年3月12日", "start 13号", "R; zone A; start 13 March 2026"),
        ("R; zone A; start 31 March", "start the day after", "R; zone A; start 1 April"),
        ("R; zone A", "device_ids F1", "R; device_ids F1"),
    ],
)
def test_a_follow_up_changes_only_what_it_says(previous, line, whole):
    assert whole_line(f"same; {line}", previous) == whole


def test_no_question_of_the_evaluation_is_taught():
    taught = {example.question.rstrip("?？.。") for example in EXAMPLES}
    asked = {each.text.rstrip("?？.。") for each in all_questions() if not each.earlier}
    assert len(taught & asked) == 0  # Not which: nobody who writes wordings may read those.


def test_changes_and_a_sweep_keep_their_own_values():
    call = call_of(
        "simulate_scenario; metric flow; elements P1; elements P2; change close_link; id 水厂; "
        "when 8; lasting 2 h; sweep set_diameter; id P7; values DN200 or DN300"
    )
    assert call.arguments == {
        "query": {"metric": "flow", "elements": ["P1", "P2"]},
        "changes": [{"type": "close_link", "id": "水厂", "from_hour": "8", "to_hour": "for 2 h"}],
        "sweep": {"change": {"type": "set_diameter", "id": "P7"}, "values": "DN200 or DN300"},
    }


def test_a_line_may_lack_a_value_or_give_one_twice():
    assert call_of("isolate_segment; duration_h 3 h").missing == ("pipe_id",)
    assert call_of("simulate_scenario; change set_diameter; value DN200").missing == ("id",)
    assert not is_sound("simulate_scenario; hour 8; hour 9")
    assert not is_sound("simulate_scenario; value 5")


def test_an_id_or_a_number_that_went_unused_is_owned_up_to():
    question = "With P12 shut, what is the pressure at J5 at hour 8?"
    assert "“P12”" in replies.doubt(question, "simulate_scenario; elements J5; hour 8")[0]
    whole = "simulate_scenario; elements J5; hour 8; change close_link; id P12"
    assert replies.doubt(question, whole) == ("", "")


def test_a_question_that_is_not_understood_gets_the_nearest_that_are():
    english, _ = replies.without_a_call("unclear", "Paint the hydrant red for the fire brigade")
    assert english.splitlines()[1] == "- Can a hydrant supply a fire flow?"
