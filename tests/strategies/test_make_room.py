import pytest

from tests.support.objects import gang_of, nodes, workload
from tests.support.planning import enabling, evicted, landings, notes, plan


def gpus(name, count, on=None, waiting=0, **settings):
    return workload(name, on, waiting, **{"cpu": count, "gpus": count} | settings)


def make_room(*objects, count=3, **args):
    return plan(enabling(MakeRoom=args), nodes(count, cpu=16, gpus=8), *objects)


# Free: 3 on n1, 1 on n2 and 1 on n3.
SCATTERED = [
    gpus("five", 5, {"n1": 1}),
    gpus("seven", 7, {"n2": 1}),
    gpus("four", 4, {"n3": 1}),
    gpus("three", 3, {"n3": 1}),
]


def test_one_move_opens_a_slot():
    report = make_room(SCATTERED, gpus("training", 4, waiting=1))
    assert landings(report) == {"three-0": "n1"}
    assert report.evictions[0].beneficiaries == ["default/training-0"]


@pytest.mark.parametrize(
    ("waiting", "args", "why"),
    [
        (gpus("training", 4, waiting=1, age=60), {}, "no pod has been unschedulable for 5m"),
        (gpus("training", 6, waiting=1), {}, "the whole cluster has 5 free"),
        (gpus("training", 5, waiting=1), {}, "no 3 or fewer moves open a slot"),
        (gpus("training", 4, waiting=1), {"namespaces": {"exclude": ["default"]}}, "no pod has been"),
    ],
)
def test_it_says_what_is_lacking(waiting, args, why):
    report = make_room(SCATTERED, waiting, **args)
    assert evicted(report) == []
    assert why in notes(report)


def test_two_moves_in_quick_succession_open_one_slot():
    # Once the first has gone, n2 would draw the second back. While the first is terminating, it does not.
    small = [gpus(name, 1, {"n2": 1}) for name in "ab"]
    cluster = gpus("big", 5, {"n1": 1}, cpu=4), gpus("base", 4, {"n2": 1}), small, gpus("training", 4, waiting=1)
    assert landings(make_room(cluster, count=2)) == {"a-0": "n1", "b-0": "n1"}
    assert evicted(make_room(cluster, count=2, maxMoves=1)) == []


def test_the_cheapest_set_is_chosen():
    residents = gpus("base", 4, {"n1": 1, "n2": 1}), gpus("light", 6, {"n3": 1}, cpu=1)
    choices = gpus("dear", 2, {"n1": 1}, qos="Guaranteed"), gpus("plain", 2, {"n2": 1})
    assert landings(make_room(residents, choices, gpus("training", 4, waiting=1))) == {"plain-0": "n3"}


def test_the_higher_priority_is_served_first():
    waiting = gpus("old", 4, waiting=1, age=9000), gpus("urgent", 4, waiting=1, priority=5)
    assert [each.beneficiaries for each in make_room(SCATTERED, waiting).evictions] == [["default/urgent-0"]]


@pytest.mark.parametrize(("members", "moves"), [(2, 2), (3, 0)])
def test_a_gang_gets_room_for_all_its_members_or_none(members, moves):
    small = gpus("a", 1, {"n1": 1}), gpus("b", 1, {"n2": 1})
    residents = gpus("base", 4, {"n1": 1, "n2": 1}), small, gpus("light", 5, {"n3": 1}, cpu=1)
    report = make_room(residents, gpus("training", 4, waiting=members, labels=gang_of("g", members)))
    assert len(report.evictions) == moves


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet"])
def test_the_waiting_pod_takes_the_slot_before_a_late_replacement_could_return(kind):
    pods = gpus("db", 4, {"n1": 1}, kind=kind), gpus("fixed", 2, {"n2": 1}, kind="Pod"), gpus("training", 8, waiting=1)
    assert landings(make_room(pods, count=2)) == {"db-0": "n2"}
