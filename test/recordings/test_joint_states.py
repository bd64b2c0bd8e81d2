"""The quick reader of joint states gives what rosbags gives."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meta_agent_ros.recordings.joint_states import JointStateReader

from support.recorded import STORE, header, make

KIND = "sensor_msgs/msg/JointState"
NAMES = st.lists(st.text("ab", max_size=5), max_size=3)
LAYOUTS = st.tuples(NAMES, st.tuples(*[st.integers(0, 3)] * 3), st.booleans())


@given(st.lists(LAYOUTS, min_size=1, max_size=4))
def test_any_sequence_of_layouts_is_read_alike_and_a_repeated_one_without_rosbags(layouts):
    slow, chance = [], np.random.default_rng(0)
    read = JointStateReader(lambda raw: slow.append(raw) or STORE.deserialize_cdr(raw, KIND))
    for names, counts, is_little in layouts:
        for lengths in counts, counts, counts[::-1]:
            tables = [chance.normal(size=count) for count in lengths]
            sent = make("sensor_msgs/JointState", header(chance.uniform(0, 9)), names, *tables)
            got = read(bytes(STORE.serialize_cdr(sent, KIND, little_endian=is_little)))
            assert (got.header, got.name) == (sent.header, names)
            assert all(map(np.array_equal, (got.position, got.velocity, got.effort), tables))
    assert len(slow) <= sum(3 - is_little for _, _, is_little in layouts)
