"""Reads and writes the tables that hold a chat's graph."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from ctxchat.memory.core.messages import Message, on_path
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.graph.graph import Edge, Node, Revision, Step
from ctxchat.memory.store.database import Database


class GraphStore:
    def __init__(self, db: Database, chat: str, version: str, variant: str) -> None:
        """`version` names the code that makes the graph, and `variant` its other inputs.

        The column `builder` holds both, with a space between them.
        """
        self._db = db
        self._chat, self._version = chat, version
        self._key = (chat, f"{version} {variant}")

    def drop_old_versions(self) -> None:
        with self._db.write(derived=True) as db:
            for table in ("graph_steps", "graph_nodes", "graph_edges", "graph_revisions"):
                sql = f"DELETE FROM {table} WHERE chat = ? AND builder NOT GLOB ?"
                db.execute(sql, (self._chat, f"{self._version} *"))

    def steps(self, since: int) -> dict[int, tuple[Step, Vectors]]:
        """Return the steps of all branches by the id of their last message, from `since` on."""

        def rows(columns: str, table: str) -> list[Any]:
            sql = (
                f"SELECT step, {columns} FROM {table} WHERE chat = ? AND builder = ? AND step >= ?"
            )
            return self._db.rows(f"{sql} ORDER BY rowid", *self._key, since)

        # The steps are read first, so one that another process adds meanwhile is not seen in part.
        steps = rows("first, last, entities, vector", "graph_steps")
        nodes, edges = defaultdict(list), defaultdict(list)
        for step, *fields in rows("id, kind, message, text", "graph_nodes"):
            nodes[step].append(Node(*fields))
        for step, *fields in rows("source, target, weight, why, correlation", "graph_edges"):
            edges[step].append(Edge(*fields))
        return {
            id_: (
                Step(first, last, id_, nodes[id_], edges[id_], msgspec.json.decode(entities)),
                np.frombuffer(vector, np.float32),
            )
            for id_, first, last, entities, vector in steps
        }

    def add(self, steps: Iterable[tuple[Step, Vectors]]) -> None:
        with self._db.write(derived=True) as db:
            for step, vector in steps:
                key = (*self._key, step.last_id)
                row = (step.first, step.last, msgspec.json.encode(step.entities), vector.tobytes())
                sql = "INSERT OR IGNORE INTO graph_steps VALUES (?, ?, ?, ?, ?, ?, ?)"
                if db.execute(sql, (*key, *row)).rowcount:
                    for table, parts in (("graph_nodes", step.nodes), ("graph_edges", step.edges)):
                        for values in ((*key, *astuple(part)) for part in parts):
                            marks = ", ".join("?" * len(values))
                            db.execute(f"INSERT INTO {table} VALUES ({marks})", values)

    def revised_at(self, history: Sequence[Message], steps: Sequence[Step]) -> int:
        """Return the id of the message at which this branch was last consolidated, or 0."""
        sql = "SELECT last, step FROM graph_revisions WHERE chat = ? AND builder = ?"
        ends = {step.last_id for step in steps}
        rows = self._db.rows(sql, *self._key)
        return max(
            (id_ for last, id_ in rows if id_ in ends and on_path(history, last, id_)), default=0
        )

    def revision(self, last_id: int) -> Revision:
        sql = "SELECT revision FROM graph_revisions WHERE chat = ? AND builder = ? AND step = ?"
        row = self._db.row(sql, *self._key, last_id)
        return msgspec.json.decode(row[0], type=Revision) if row else Revision()

    def revise(self, revision: Revision, instead_of: Revision) -> None:
        with self._db.write(derived=True) as db:
            sql = "DELETE FROM graph_revisions WHERE chat = ? AND builder = ? AND step = ?"
            db.execute(sql, (*self._key, instead_of.last_id))
            row = (*self._key, revision.last_id, revision.last, msgspec.json.encode(revision))
            db.execute("INSERT OR REPLACE INTO graph_revisions VALUES (?, ?, ?, ?, ?)", row)
