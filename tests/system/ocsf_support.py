"""Checks an event against the OCSF schema's own source files, joined into one JSON object by name.

The schema is not part of this tree. See docs/contributing.md.
"""

import functools
import json
import os
import re
from pathlib import Path

import pytest
from throwaway import CHECKOUT

SCHEMA = Path(os.environ.get("PADDOCK_OCSF_SCHEMA", CHECKOUT.parent / "shared/ocsf/schema-1.8.0.json"))
PRIMITIVES = {"string_t": str, "integer_t": int, "long_t": int, "boolean_t": bool, "float_t": float}

needs_schema = pytest.mark.skipif(
    not SCHEMA.exists(), reason=f"no OCSF schema at {SCHEMA}; name one in PADDOCK_OCSF_SCHEMA"
)


@functools.cache
def files():
    return json.loads(SCHEMA.read_text())


def merged(under, over):
    both = {**under, **over}
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict) and key != "constraints":
            both[key] = merged(under[key], over[key])
    return both


@functools.cache
def definition(kind, name):
    """A class or an object, with what it inherits and includes, and the dictionary's types."""
    own = next(body for path, body in files().items() if path.startswith(kind) and body["name"] == name)
    attributes = dict(own["attributes"])
    whole = definition(kind, own["extends"]) if "extends" in own else {"attributes": {}}
    for path in attributes.pop("$include", []):
        profile = files()[path]
        added = {key: {**value, "profile": profile["name"]} for key, value in profile["attributes"].items()}
        whole = merged(whole, {"attributes": added})
    whole = merged(whole, {**own, "attributes": attributes})
    words = files()["dictionary.json"]["attributes"]
    return {**whole, "attributes": {k: merged(words.get(k, {}), v) for k, v in whole["attributes"].items()}}


@functools.cache
def classes():
    """By class_uid, each with its category's caption."""
    found = {0: (definition("events/", "base_event"), "Uncategorized")}
    for path, body in files().items():
        if path.startswith("events/") and "uid" in body:
            whole = definition("events/", body["name"])
            category = files()["categories.json"]["attributes"][whole["category"]]
            found[category["uid"] * 1000 + body["uid"]] = whole, category["caption"]
    return found


def value_faults(value, kind, profiles, where):
    types = files()["dictionary.json"]["types"]["attributes"]
    if kind not in types:
        if not isinstance(value, dict):
            yield f"{where} is no object"
        elif kind != "object":
            yield from object_faults(value, definition("objects/", kind), profiles, where + ".")
    elif kind != "json_t":
        rule = types[kind]
        if type(value) is not PRIMITIVES[rule.get("type", kind)]:
            yield f"{where} is no {kind}"
            return
        low, high = rule.get("range", (-(2**31), 2**31 - 1) if kind == "integer_t" else (value, value))
        if (not low <= value <= high or "max_len" in rule and len(value) > rule["max_len"]
                or "regex" in rule and not re.search(rule["regex"], value)):  # fmt: skip
            yield f"{where} is out of {kind}"


def object_faults(value, whole, profiles, where=""):
    known = {k: v for k, v in whole["attributes"].items() if v.get("profile") in (None, *profiles)}
    for name, rule in known.items():
        if rule.get("requirement") == "required" and name not in value:
            yield f"{where}{name} is missing"
    for kind, names in whole.get("constraints", {}).items():
        count = len(value.keys() & set(names))
        if count == 0 or (kind == "just_one" and count > 1):
            yield f"{where} needs {kind} of {names}"
    for name, member in value.items():
        rule = known.get(name)
        if not rule or "@deprecated" in rule:
            yield f"{where}{name} is unknown or deprecated"
        elif isinstance(member, list) != rule.get("is_array", False):
            yield f"{where}{name} is or is not a list"
        else:
            for item in member if isinstance(member, list) else [member]:
                yield from value_faults(item, rule["type"], profiles, where + name)
            if "enum" in rule and name not in ("class_uid", "category_uid", "type_uid"):
                caption = rule["enum"].get(str(member), {}).get("caption")
                if not caption or (member != 99 and value.get(rule.get("sibling"), caption) != caption):
                    yield f"{where}{name} is not in its enum, or has another caption"


def faults(event):
    """What is wrong with an event; nothing if it is valid."""
    whole, category = classes()[event["class_uid"]]
    found = list(object_faults(event, whole, event["metadata"].get("profiles", [])))
    activity = whole["attributes"]["activity_id"]["enum"].get(str(event["activity_id"]), {}).get("caption")
    derived = {
        "category_uid": event["class_uid"] // 1000, "category_name": category, "class_name": whole["caption"],
        "type_uid": event["class_uid"] * 100 + event["activity_id"], "type_name": f"{whole['caption']}: {activity}",
    }  # fmt: skip
    found += [f"{name} is not {value}" for name, value in derived.items() if event.get(name) != value]
    if event["metadata"]["version"] != files()["version.json"]["version"]:
        found.append("another version")
    return found
