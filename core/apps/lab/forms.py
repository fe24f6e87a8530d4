"""The settings, as forms that are made from the parameters' own declarations."""

import asyncio
import typing
from typing import Any, Literal

from nicegui import ui

from reverie.core.apps.lab.draft import Draft, kinds_of
from reverie.core.apps.lab.tables import METRIC, METRICS, Key, dotted
from reverie.core.apps.lab.texts import as_text
from reverie.core.apps.lab.widgets import FIELD, attempt, box, button, offer, select
from reverie.core.apps.lab.workspace import Workspace
from reverie.core.contracts.arguments import as_list
from reverie.core.contracts.data_file import DataFile
from reverie.core.contracts.parameters import Parameter
from reverie.core.spec.description import PLUGIN_TABLES

_MOST_FILES = 200
_TITLES = {
    "strategy": "Strategy",
    "training": "Training",
    "network": "Network",
    "sequences": "Sequences",
    "metrics": "Metrics",
    "measure": "Recording",
    "": "Trial and seed",
}


def _section_of(key: Key) -> str:
    return "metrics" if key[0].startswith(METRIC) or key == METRICS else key[0]


class Forms:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._fields: dict[Key, Any] = {}
        self._shown: dict[Key, Any] = {}
        self._draft: Draft | None = None
        #: The plugins, by table, for which each section was drawn.
        self._drawn: dict[str, list[tuple[str, str | None]]] = {}
        self._checking = asyncio.Lock()
        self._errors = (
            ui.label().classes("problem pinned").props("role=alert").on("click", self.reveal_errors)
        )
        with box("line source"):
            self._source = select("Experiment", [], None, self._pick).on("popup-show", self._list_sources)
            self._reset = button("", "replay", lambda: self._load(workspace.source), "flat round dense")
            self._reset.props('aria-label="Read afresh" title="Read the experiment afresh"')
        self._condition = select("Condition", [], None, self._choose)
        ui.label("Settings apply from the next Start.").classes("note")
        with box("sections"):
            self._sections = {
                where: ui.expansion(title, value=where in ("strategy", "training")).props("dense duration=0")
                for where, title in _TITLES.items()
            }
        self.refresh()

    def refresh(self) -> None:
        """Follow the draft, which another tab or an archive may have changed."""
        workspace, draft = self._workspace, self._workspace.draft
        if draft is not self._draft:
            self._draft, self._drawn = draft, {}
            self._source.set_options(workspace.sources(), value=workspace.source)
            self._condition.set_options(
                [each.label for each in draft.source.conditions], value=draft.condition.label
            )
            self._reset.visible = not workspace.source.endswith(".h5")
            self._source.error = None
        for where in self._sections:  # One by one, so that what is being typed into another stays.
            tables = [METRIC + name for name in draft.metrics] if where == "metrics" else [where]
            plugins = [(table, draft.tables[table].get("plugin")) for table in tables]
            if plugins != self._drawn.get(where):
                self._drawn[where] = plugins
                self._draw(where, tables)
        for key, shown in self._shown.items():
            if shown != (now := self._display(key)):
                self._shown[key] = self._fields[key].value = now
        for key, field in self._fields.items():
            field.error = draft.errors.get(key)
        self._errors.text = "\n".join(
            f"{dotted(key)}: {text}" if key[1] else text for key, text in draft.errors.items()
        )
        self._errors.visible, self._contents.text = bool(draft.errors), draft.contents * (not draft.errors)

    def reveal_errors(self) -> None:
        """Open the sections with errors, and scroll to the first."""
        keys = [key for key in self._fields if key in self._workspace.draft.errors]
        for key in keys:
            self._sections[_section_of(key)].open()
        if keys:
            ui.run_javascript(
                "setTimeout(() => document.querySelector('.sections .q-field--error')"
                "?.scrollIntoView({block: 'center'}), 500)"
            )

    def _list_sources(self) -> None:
        offer(self._source, self._workspace.sources())

    async def _pick(self, event: Any) -> None:
        if event.value != self._workspace.source:
            await self._load(event.value)

    async def _load(self, source: str) -> None:
        await attempt(self._source, self._workspace.pick, source)
        self._source.value = self._workspace.source

    async def _choose(self, event: Any) -> None:
        if event.value not in (None, self._workspace.draft.condition.label):
            await attempt(self._condition, self._workspace.choose, event.value)
            self._condition.value = self._workspace.draft.condition.label

    def _draw(self, where: str, tables: list[str]) -> None:
        for fields in (self._fields, self._shown):
            for key in [key for key in fields if _section_of(key) == where]:
                del fields[key]
        with self._sections[where].clear(), box("fields"):
            if where in PLUGIN_TABLES:
                self._plugin_field(where)
            if where == "metrics":
                self._metrics_field()
            for table in tables:
                parameters = self._workspace.draft.parameters(table)
                if where == "metrics" and parameters:
                    ui.label(table.removeprefix(METRIC)).classes("wide subhead")
                for declared in parameters.values():
                    self._field((table, declared.name), declared)
            if where == "sequences":
                self._contents = ui.label().classes("wide note contents")

    def _plugin_field(self, kind: str) -> None:
        draft = self._workspace.draft
        names, entry = [each.name for each in draft.registry.entries(kind)], draft.entry(kind)
        assert entry

        async def choose(event: Any) -> None:
            draft.choose(kind, event.value)
            await self._check()

        self._fields[kind, "plugin"] = select(f"{kind} plugin", names, entry.name, choose).classes("wide")
        ui.label(entry.summary).classes("wide note")

    def _metrics_field(self) -> None:
        draft = self._workspace.draft
        names = list(
            dict.fromkeys([*draft.metrics, *(each.name for each in draft.registry.entries("metric"))])
        )

        async def choose(event: Any) -> None:
            draft.choose_metrics(event.value)
            await self._check()

        field = ui.select(names, label="metrics", value=draft.metrics, multiple=True, on_change=choose)
        self._fields[METRICS] = field.props(f"{FIELD} options-dense").classes("wide")

    def _display(self, key: Key) -> str:
        return as_text(self._workspace.draft.value(key))

    def _field(self, key: Key, declared: Parameter) -> None:
        async def write(event: Any) -> None:
            if event.value != self._shown[key]:
                self._workspace.draft.write(key, event.value or "")
                self._shown[key] = self._display(key)
                await self._check()

        text = self._shown[key] = self._display(key)
        kinds = kinds_of(declared)
        if all(kind is bool or typing.get_origin(kind) is Literal for kind in kinds):
            choices = [each for kind in kinds for each in typing.get_args(kind) or (True, False)]
            options = {as_text(each): as_text(each) for each in choices}
            options |= {"": "(default)"} if declared.default is None else {}
            field: Any = select(declared.name, options, text if text in options else None, write)
        else:
            field = ui.input(declared.name, value=text, on_change=write).props(f"{FIELD} debounce=500")
            field.props["placeholder"] = "" if declared.required else as_text(declared.default)
        takes_file = DataFile in kinds
        if takes_file:
            self._offer_files(field, key)
        with field.classes("wide" * (len(text) > 14 or takes_file)):
            ui.tooltip(f"{declared.help} Takes {declared.accepts}.").props(
                'delay=400 anchor="center right" self="center left" max-width=20rem'
            )
        self._fields[key] = field

    def _offer_files(self, field: ui.input, key: Key) -> None:
        """A menu of the folder's files. Where the field takes a list, a file's + adds it."""
        takes_list = any(
            DataFile in typing.get_args(kind)
            for kind in kinds_of(self._workspace.draft.parameters(key[0])[key[1]])
        )

        def add(name: str) -> None:
            field.value = as_text([*as_list(self._workspace.draft.value(key)), name])

        def fill() -> None:
            names = [
                name
                for name in self._workspace.folder.files("")
                if not name.endswith((".toml", ".h5", ".py", ".pyc"))
            ]
            with menu.clear():
                for name in names[:_MOST_FILES]:
                    with ui.menu_item(name, lambda name=name: field.set_value(name)).props("dense"):
                        if takes_list:
                            plus = ui.button(icon="add").props("flat dense round size=sm")
                            plus.on("click.stop", lambda name=name: add(name)).props["aria-label"] = (
                                f"Add {name}"
                            )
                if not names:
                    ui.menu_item("The folder has no data file")

        with field.add_slot("append"), button("", "folder_open", fill, "flat dense round") as opener:
            opener.props["aria-label"] = f"Files for {key[1]}"
            menu = ui.menu()

    async def _check(self) -> None:
        async with self._checking:
            await asyncio.to_thread(self._workspace.draft.check)
