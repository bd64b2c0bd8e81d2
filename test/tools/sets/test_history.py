"""A hidden file that was once committed is in git's history too."""

from support.scripted_model import ScriptedModel, call, finish
from support.tool_bench import needs_sandbox


@needs_sandbox
def test_history_is_open_until_it_holds_a_hidden_file(bench):
    repo = bench.commit(notes="the recipe")
    look = "cat notes; git show HEAD:notes; find .git -type f"
    assert bench.value("bash", command=look)["output"].count("the recipe") == 2
    bench.configure(hidden_paths=[bench.workspace / "notes"])
    record = bench("bash", command=look)
    assert "not a git repository" in record.output
    assert "the recipe" not in record.output and "objects" not in record.output
    assert "is hidden" in bench("read_file", path=".git/HEAD").output
    assert bench.provenance.get(record.provenance).commit == repo.head.commit.hexsha


class ParentAndChild:
    input_limit = 100_000

    def __init__(self, *turns):
        self.parent = ScriptedModel(call("run_agent", prompt="child", folder="src"), finish())
        self.child = ScriptedModel(*turns, finish())

    def complete(self, request):
        is_child = request.messages[0].text.split()[1] == "child"
        return (self.child if is_child else self.parent).complete(request)


@needs_sandbox
def test_a_sub_agents_copies_of_hidden_files_are_hidden_and_stay_in_its_branch(bench):
    bench.commit(**{"src/notes": "the recipe", "src/.env": "the recipe", "src/a": "open"})
    bench.configure(hidden_paths=[bench.workspace / "src/notes", bench.workspace / ".git"])
    model = ParentAndChild(
        call("read_file", path="notes"),
        call("bash", command="cat a notes .env; git show HEAD:src/notes; echo new >a"),
    )
    (record,) = bench.agent(model).run("go").tool_calls
    read, shell = (m.text for m in model.child.requests[-1].messages if m.role == "tool")
    assert "is hidden" in read and "open" in shell and "the recipe" not in shell
    assert '"files":["src/a"]' in record.output


@needs_sandbox
def test_history_with_a_key_deep_in_a_long_file_is_hidden(bench):
    bench.commit(log="a line of data\n" * 100_000 + "password: Zq8vLm3xTp9w\n")
    assert "not a git repository" in bench("bash", command="git show HEAD:log | tail -1").output
