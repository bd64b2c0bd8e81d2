"""Publishers are told apart by their messages' numbers, and never given a name in doubt."""

from meta_agent_ros.ros.introspection.senders import Senders


def test_newcomer_is_named_beside_a_known_sender_despite_lost_messages():
    senders = Senders()
    senders.see({b"a": "/driver"}, 0)
    assert senders.of(500, 0).name == "/driver"
    early = senders.of(1, 10)  # before the graph shows its publisher
    senders.see({b"a": "/driver", b"b": "/sliders"}, 10.1)
    names = [senders.of(number, 11).name for number in (530, 2, 531, 3)]
    assert [early.name, *names] == ["/sliders", "/driver", "/sliders", "/driver", "/sliders"]


def test_first_message_that_comes_before_its_publisher_is_not_given_to_an_idle_one():
    senders = Senders()
    senders.see({b"a": "/idle"}, 0)
    first = senders.of(1, 10)
    senders.see({b"a": "/idle", b"b": "/planner"}, 10.1)
    assert first.name == "/planner"
    senders.see({b"a": "/idle", b"b": "/planner", b"c": "/later"}, 11)
    assert senders.of(2, 11).name == "/planner"


def test_senders_that_were_both_there_are_told_apart_but_not_named():
    senders = Senders()
    senders.see({b"a": "/one", b"b": "/two"}, 0)
    first, second, third = (senders.of(number, 5) for number in (7, 7, 8))
    assert first is not second and third in (first, second) and first.name != second.name
    assert all(each.name.startswith("/one or /two") for each in (first, second))
