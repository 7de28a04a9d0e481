"""The tables. A released migration is never edited: add another below it."""

import json

import msgspec
import sqlite_utils

from ctxchat.memory.store.upgrade import upgrade_stored_edits

migrations = sqlite_utils.Migrations("ctxchat")


def _run(db: sqlite_utils.Database, script: str) -> None:
    # `executescript` would commit the migration's transaction.
    for statement in script.split(";"):
        db.execute(statement)


@migrations()
def create_tables(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        CREATE TABLE chats (
            id TEXT PRIMARY KEY,
            title TEXT NOT NULL,
            head INTEGER,
            draft TEXT NOT NULL DEFAULT '',
            settings TEXT NOT NULL DEFAULT '{}',
            created_at TEXT NOT NULL,
            updated_at TEXT NOT NULL
        );
        -- Ids only grow, so they order events in time and are safe as cache keys.
        CREATE TABLE messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            parent INTEGER REFERENCES messages,
            position INTEGER NOT NULL,
            role TEXT NOT NULL,
            content TEXT NOT NULL,
            status TEXT NOT NULL,
            created_at TEXT NOT NULL
        );
        CREATE INDEX messages_by_chat ON messages (chat);
        CREATE INDEX messages_by_parent ON messages (parent);
        CREATE TABLE prompts (
            message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
            prompt BLOB NOT NULL
        );

        -- Made by hand: never evicted or rebuilt.
        CREATE TABLE pin_edits (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            edit TEXT NOT NULL
        );
        CREATE INDEX pin_edits_by_chat ON pin_edits (chat);
        CREATE TABLE summary_edits (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            first INTEGER NOT NULL,
            last INTEGER NOT NULL,
            last_message INTEGER NOT NULL,
            tokens INTEGER NOT NULL,
            text TEXT NOT NULL
        );
        CREATE INDEX summary_edits_by_chat ON summary_edits (chat);

        -- Derived from the log: any row can be made again.
        CREATE TABLE token_counts (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            tokenizer TEXT NOT NULL,
            tokens INTEGER NOT NULL,
            PRIMARY KEY (message, tokenizer)
        ) WITHOUT ROWID;
        CREATE TABLE readings (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            reader TEXT NOT NULL,
            statements TEXT NOT NULL,
            PRIMARY KEY (message, reader)
        ) WITHOUT ROWID;
        CREATE TABLE summaries (
            key TEXT PRIMARY KEY,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            first INTEGER NOT NULL,
            last INTEGER NOT NULL,
            text TEXT NOT NULL,
            method TEXT NOT NULL,
            note TEXT NOT NULL
        );
        CREATE INDEX summaries_by_chat ON summaries (chat);
        CREATE TABLE embeddings (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            embedder TEXT NOT NULL,
            chunks INTEGER NOT NULL,
            vectors BLOB NOT NULL,
            PRIMARY KEY (message, embedder)
        );
        -- A row's id is its message's.
        CREATE VIRTUAL TABLE keywords USING fts5 (terms, tokenize = ascii);
        CREATE VIRTUAL TABLE keyword_places USING fts5vocab (keywords, instance)
        """,
    )
    db.execute(
        "CREATE TRIGGER forget_keywords AFTER DELETE ON messages"
        " BEGIN DELETE FROM keywords WHERE rowid = old.id; END"
    )


@migrations()
def add_probes(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        CREATE TABLE probes (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            question TEXT NOT NULL,
            fact TEXT NOT NULL,
            PRIMARY KEY (chat, question, fact)
        )
        """,
    )


@migrations()
def place_summary_edits(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        ALTER TABLE summary_edits ADD COLUMN after INTEGER NOT NULL DEFAULT 0;
        -- When these were written is not known, so no past turn may count on them.
        UPDATE summary_edits
        SET after = (SELECT coalesce(max(id), 0) FROM messages WHERE chat = summary_edits.chat)
        """,
    )


@migrations()
def add_anchors(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        -- Made by hand. `after` is the chat's newest message id at the time.
        CREATE TABLE attachments (
            chat TEXT PRIMARY KEY REFERENCES chats ON DELETE CASCADE,
            path TEXT NOT NULL,
            tables TEXT NOT NULL,
            after INTEGER NOT NULL
        );
        CREATE TABLE repairs (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            message INTEGER NOT NULL,
            damaged TEXT NOT NULL,
            text TEXT NOT NULL,
            after INTEGER NOT NULL,
            PRIMARY KEY (chat, message, damaged)
        );

        -- Derived from the log.
        CREATE TABLE code_spans (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            finder INTEGER NOT NULL,
            spans TEXT NOT NULL,
            PRIMARY KEY (message, finder)
        ) WITHOUT ROWID;
        CREATE TABLE proofs (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            pair TEXT NOT NULL,
            is_proved INTEGER NOT NULL,
            PRIMARY KEY (chat, pair)
        ) WITHOUT ROWID
        """,
    )


@migrations()
def add_graph_and_audit(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        -- Derived from the log. A step is one exchange, and is known by its last message's id.
        CREATE TABLE graph_steps (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            builder TEXT NOT NULL,
            step INTEGER NOT NULL,
            first INTEGER NOT NULL,
            last INTEGER NOT NULL,
            entities BLOB NOT NULL,
            vector BLOB NOT NULL,
            UNIQUE (chat, builder, step)
        );
        CREATE TABLE graph_nodes (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            builder TEXT NOT NULL,
            step INTEGER NOT NULL,
            id TEXT NOT NULL,
            kind TEXT NOT NULL,
            message INTEGER NOT NULL,
            text TEXT NOT NULL
        );
        CREATE INDEX graph_nodes_by_step ON graph_nodes (chat, builder, step);
        CREATE TABLE graph_edges (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            builder TEXT NOT NULL,
            step INTEGER NOT NULL,
            source TEXT NOT NULL,
            target TEXT NOT NULL,
            weight REAL NOT NULL,
            why TEXT NOT NULL,
            correlation REAL
        );
        CREATE INDEX graph_edges_by_step ON graph_edges (chat, builder, step);
        CREATE TABLE graph_revisions (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            builder TEXT NOT NULL,
            step INTEGER NOT NULL,
            last INTEGER NOT NULL,
            revision BLOB NOT NULL,
            UNIQUE (chat, builder, step)
        );
        CREATE TABLE graph_texts (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            key TEXT NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (chat, key)
        );

        CREATE TABLE audit (
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            key TEXT NOT NULL,
            is_used INTEGER NOT NULL,
            entry BLOB NOT NULL,
            UNIQUE (chat, key)
        )
        """,
    )


@migrations()
def add_projects_and_cards(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        ALTER TABLE chats ADD COLUMN project TEXT NOT NULL DEFAULT '';
        CREATE INDEX chats_by_project ON chats (project);

        -- Made by hand.
        CREATE TABLE card_edits (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            edit TEXT NOT NULL
        );
        CREATE INDEX card_edits_by_chat ON card_edits (chat);

        -- What a reply's prompt held: cards, each known by its first message, and text of
        -- other chats.
        CREATE TABLE card_uses (
            reply INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            card INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            indexes TEXT NOT NULL,
            PRIMARY KEY (reply, card)
        ) WITHOUT ROWID;
        CREATE INDEX card_uses_by_card ON card_uses (card);
        CREATE TABLE loans (
            lender TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            reply INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            PRIMARY KEY (lender, reply)
        ) WITHOUT ROWID;
        CREATE INDEX loans_by_reply ON loans (reply);

        -- Derived from the log.
        CREATE TABLE fragments (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            parser TEXT NOT NULL,
            fragment BLOB NOT NULL,
            PRIMARY KEY (message, parser)
        ) WITHOUT ROWID
        """,
    )


@migrations()
def add_origins(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        -- What a chat was imported from, so that a later import can find it again.
        CREATE TABLE origins (
            origin TEXT NOT NULL,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            PRIMARY KEY (origin, chat)
        ) WITHOUT ROWID;
        CREATE INDEX origins_by_chat ON origins (chat)
        """,
    )


@migrations()
def add_relations_and_sources(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        -- Derived from the log: what the pair model says of a statement of this message and an
        -- earlier one. `pair` is a digest of the two and of the model.
        CREATE TABLE relations (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            pair TEXT NOT NULL,
            relation BLOB NOT NULL,
            PRIMARY KEY (message, pair)
        ) WITHOUT ROWID
        """,
    )
    upgrade_stored_edits(db)
    # These were made by the wording rules, or from the pins that they gave.
    for table in ("readings", "fragments", "graph_steps", "graph_nodes", "graph_edges"):
        db.execute(f"DELETE FROM {table}")
    db.execute("DELETE FROM graph_revisions")


@migrations()
def merge_hand_edits(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        -- Made by hand: never evicted or rebuilt. `edit` is JSON, of a type in `edits.py`.
        CREATE TABLE hand_edits (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
            kind TEXT NOT NULL,
            edit TEXT NOT NULL
        );
        CREATE INDEX hand_edits_by_chat ON hand_edits (chat, kind);
        INSERT INTO hand_edits (chat, kind, edit)
        SELECT chat, 'pin', edit FROM pin_edits ORDER BY id;
        INSERT INTO hand_edits (chat, kind, edit)
        SELECT chat, 'card', edit FROM card_edits ORDER BY id
        """,
    )
    others = {
        "summary": 'first, last, last_message AS last_id, tokens, text, "after" FROM summary_edits',
        "repair": 'message, damaged, text, "after" FROM repairs',
    }
    for kind, columns in others.items():
        for edit in list(db.query(f"SELECT chat, {columns} ORDER BY rowid")):
            row = (edit.pop("chat"), kind, json.dumps(edit))
            db.execute("INSERT INTO hand_edits (chat, kind, edit) VALUES (?, ?, ?)", row)
    for table in ("pin_edits", "card_edits", "summary_edits", "repairs"):
        db.execute(f"DROP TABLE {table}")


@migrations()
def merge_derived_rows(db: sqlite_utils.Database) -> None:
    _run(
        db,
        """
        -- Derived from the log: any row of these two tables can be made again.
        CREATE TABLE derived (
            kind TEXT NOT NULL,
            version TEXT NOT NULL,
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            key TEXT NOT NULL,
            value BLOB NOT NULL,
            PRIMARY KEY (kind, version, message, key)
        );
        CREATE INDEX derived_by_message ON derived (message);
        -- `chats` has the id of each chat that the state was made from, separated by spaces.
        CREATE TABLE checkpoints (
            fold TEXT NOT NULL,
            chats TEXT NOT NULL,
            version TEXT NOT NULL,
            state BLOB NOT NULL,
            PRIMARY KEY (fold, chats)
        )
        """,
    )
    db.execute(
        "CREATE TRIGGER forget_checkpoints AFTER DELETE ON chats"
        " BEGIN DELETE FROM checkpoints WHERE instr(chats, old.id); END"
    )
    # The model would not write the same summaries again, so these are carried over.
    written = db.execute(
        "SELECT id, key, first, last, text, method, note FROM summaries JOIN messages USING (chat)"
        " WHERE position = last AND method = 'model'"
    )
    for message, key, *summary in written.fetchall():
        row = (message, key, msgspec.msgpack.encode(summary))
        db.execute("INSERT INTO derived VALUES ('summary', '2', ?, ?, ?)", row)
    by_message = ("token_counts", "readings", "relations", "code_spans", "fragments")
    for table in (*by_message, "summaries", "proofs", "graph_texts"):
        db.execute(f"DROP TABLE {table}")
