import pytest

from meta_agent_ros.agent.router import SessionRouter
from meta_agent_ros.hardware.profile import HardwareProfile


@pytest.mark.parametrize(
    ("prompt", "mode"),
    [
        ("tune the elbow within its hardware limits", "robotics"),
        ("debug the path jitter in navigation", "robotics"),
        ("sweep the arm from left to right", "robotics"),
        ("调一下PID参数", "robotics"),
        ("把机械臂移到零位", "robotics"),
        ("sweep x=[0,10], y=[0,5]", "campaign"),
        ("Find the Pareto front of the elbow's gains", "campaign"),
        ("reproduce figure 3 of this paper", "campaign"),
        ("对关节增益做参数扫描", "campaign"),
        ("复现这篇论文的结果", "campaign"),
        ("what does this warm alarm do?", "agentic"),
        ("总结这个文件", "agentic"),
    ],
)
def test_prompt_decides(tmp_path, prompt, mode):
    assert SessionRouter(tmp_path).route(prompt).mode == mode


def test_resources_decide_where_the_prompt_does_not(tmp_path):
    profile = HardwareProfile(name="arm", joints={"j": {}})
    assert SessionRouter(tmp_path, profile).route("go home").mode == "robotics"
    (tmp_path / "src/pkg").mkdir(parents=True)
    (tmp_path / "src/pkg/package.xml").touch()
    assert SessionRouter(tmp_path).route("fix the build").mode == "robotics"


def test_a_mode_that_is_asked_for_wins(tmp_path):
    assert SessionRouter(tmp_path).route("tune the elbow", "Agentic").mode == "agentic"
