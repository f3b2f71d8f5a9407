import pytest
from pydantic import ValidationError

from tjagent.protocol.plans import Plan


def step(id, **fields):
    return {"id": id, "title": f"Step {id}", **fields}


def branch(**fields):
    return {"id": "b", "after": "look", "condition": "It is a burst", **fields}


def test_a_plan_holds_steps_branches_waits_and_evidence():
    plan = Plan(
        revision=1,
        steps=[
            step("look", status="completed", evidence=["c1"]),
            step("shut", status="waiting", depends_on=["look"]),
            step("close", status="skipped"),
        ],
        branches=[branch(if_true=["shut"], if_false=["close"], taken="if_true")],
        waits=[{"id": "w", "step": "shut", "question": "May the hospital be cut off?"}],
        calls=[{"call_id": "c1", "tool": "locate_burst", "summary": "P7 is likeliest."}],
    )
    assert plan.model_dump()["protocol"] == "execution-plan@2"
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"steps": [step("a", depends_on=["a"])]}, "cycle: a -> a"),
        ({"steps": [step("a", depends_on=["b"]), step("b", depends_on=["a"])]}, "cycle"),
        (
            {
                "steps": [step("look", depends_on=["a"]), step("a")],
                "branches": [branch(if_true=["a"])],
            },
            "cycle",
        ),
        ({"steps": [step("a", depends_on=["gone"])]}, "step a refers to gone"),
        ({"steps": [step("a", evidence=["made-up"])]}, "made-up, which is no call"),
        ({"steps": [step("a")], "branches": [branch()]}, "branch b refers to look"),
        ({"branches": [branch(if_false=["gone"])]}, "branch b refers to gone"),
        ({"waits": [{"id": "w", "step": "gone", "question": "?"}]}, "wait w refers to gone"),
        ({"steps": [step("a"), step("a")]}, "more than one step"),
        ({"steps": [step("a", status="waiting")]}, "no wait says for what"),
        (
            {
                "steps": [step("look"), step("a", status="completed")],
                "branches": [branch(if_true=["a"], taken="if_false")],
            },
            "took another path",
        ),
        ({"steps": []}, "at least 1"),
        ({"protocol": "execution-plan@1"}, "execution-plan@2"),
    ],
)
def test_a_plan_that_does_not_hold_together_is_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Plan.model_validate({"revision": 1, "steps": [step("look")]} | fields)
