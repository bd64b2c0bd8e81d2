"""Reads a study with the plugin that it names."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from meta_agent_ros.campaign.study import Study
from meta_agent_ros.documents import Document, lower_keys
from meta_agent_ros.share import share_dir

ENTRY_POINT_GROUP = "meta_agent_ros.campaigns"
_BUILT_IN = {
    "doe": "meta_agent_ros.campaign.doe.study:DoeStudy",
    "paper-repro": "meta_agent_ros.campaign.paper.study:PaperStudy",
}


def campaign_plugins() -> dict[str, EntryPoint]:
    """Each kind of study, by the name that a study gives as its `plugin`."""
    entries = {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
    return entries | {key: EntryPoint(key, at, ENTRY_POINT_GROUP) for key, at in _BUILT_IN.items()}


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((share_dir() / "config/studies").glob("*.yaml"))}


def find_study(name_or_path: Path | str, base: Path = Path()) -> Path:
    """A file, or else the shipped study of that name."""
    path = base / Path(name_or_path).expanduser()
    return (path if path.is_file() else shipped_studies().get(str(name_or_path), path)).resolve()


def read_study(document: Document) -> Study:
    keys = lower_keys(document.data)
    name = str(keys.get("plugin", "paper-repro" if "claims" in keys else "doe")).strip().lower()
    entries = campaign_plugins()
    if (entry := entries.get(name) or entries.get(name.replace("_", "-"))) is None:
        raise document.error(("plugin",), f"expected {', '.join(sorted(entries))}")
    try:
        plugin = entry.load()
    except Exception as error:
        raise document.error(("plugin",), f"{entry.value} did not load: {error!r}") from error
    if not (isinstance(plugin, type) and issubclass(plugin, Study)):
        raise document.error(("plugin",), f"{entry.value} is not a Study")
    return document.validate(plugin)
