"""JSON Schemas of the API's types, in the form that generators of clients read rightly."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect
from pydantic import BaseModel

Schema = dict[str, Any]

_PREFIX = "#/components/schemas/"
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


class MergePatch(NamedTuple):
    """Describes a JSON merge patch of a model: at any depth, a key may be left out or be null."""

    model: type[BaseModel]


def any_of(*kinds: type) -> msgspec.Meta:
    """Annotates `Any` as one of several structs, since msgspec describes only tagged unions."""
    schemas, _ = msgspec.json.schema_components(kinds, ref_template=_PREFIX + "{name}")
    return msgspec.Meta(extra_json_schema={"anyOf": list(schemas)}, extra={"any_of": kinds})


class Components:
    """The named schemas of one description, gathered as its requests and replies are described."""

    def __init__(self) -> None:
        self._named: dict[str, Schema] = {}
        self._in_requests: set[str] = set()
        self._always_sent: dict[str, list[str]] = {}

    def request(self, kind: Any) -> Schema:
        schema, named = _of_patch(kind.model) if isinstance(kind, MergePatch) else _of(kind)
        self._in_requests.update(named)
        return self._add(schema, named)

    def reply(self, kind: Any) -> Schema:
        for struct in _parts(kind):
            if isinstance(struct, inspect.StructType) and not struct.cls.__struct_config__.omit_defaults:
                self._always_sent[struct.cls.__name__] = [
                    field.encode_name
                    for field in msgspec.structs.fields(struct.cls)
                    if field.default is not msgspec.UNSET
                ]
        return self._add(*_of(kind))

    def schemas(self) -> dict[str, Schema]:
        """A field with a default is optional in a request, but a reply has it unless it omits defaults."""
        schemas = {}
        for name, schema in sorted(self._named.items()):
            if name in self._always_sent and name not in self._in_requests:
                schema = schema | {"required": self._always_sent[name]}
            schemas[_plain_name(name)] = _mapped(schema, _for_generators)
        return schemas

    def _add(self, schema: Schema, named: dict[str, Schema]) -> Schema:
        for name, each in named.items():
            if self._named.setdefault(name, each) != each:
                raise TypeError(f"Two types of the API are called {name}. Rename one.")
        return _mapped(schema, _for_generators)


def _of(kind: Any) -> tuple[Schema, dict[str, Schema]]:
    """The type's schema, and the named ones that it refers to."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        schema = kind.model_json_schema(ref_template=_PREFIX + "{model}")
        named = schema.pop("$defs", {})
        return {"$ref": _PREFIX + kind.__name__}, named | {kind.__name__: schema}
    structs = [part.cls for part in _parts(kind) if isinstance(part, inspect.StructType)]
    schemas, named = msgspec.json.schema_components([kind, *structs], ref_template=_PREFIX + "{name}")
    return schemas[0], named


def _parts(kind: Any) -> Iterator[object]:
    """Everything within a type, the choices of an `any_of` included."""
    seen, waiting = {}, list[object]([inspect.type_info(kind)])
    while waiting:
        if id(part := waiting.pop()) in seen:  # a struct may hold itself
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, inspect.Metadata):
            waiting += inspect.multi_type_info((part.extra or {}).get("any_of", ()))
        if isinstance(part, inspect.Type | inspect.Field):
            waiting += msgspec.structs.astuple(part)
        elif isinstance(part, tuple):
            waiting += part


def _of_patch(model: type[BaseModel]) -> tuple[Schema, dict[str, Schema]]:
    def or_null(schema: Schema) -> Schema:
        choices, null = schema.get("anyOf", [schema]), {"type": "null"}
        return schema if null in choices else {"anyOf": [*choices, null]}

    def patch(schema: Schema) -> Schema:
        schema = {key: schema[key] for key in schema if key not in ("required", "discriminator", "default")}
        if "$ref" in schema:
            schema["$ref"] += "Patch"
        if "oneOf" in schema:  # with no `kind`, a patch may fit several
            schema["anyOf"] = schema.pop("oneOf")
        if "properties" in schema:
            schema["title"] += "Patch"
            schema["properties"] = {name: or_null(each) for name, each in schema["properties"].items()}
        if isinstance(values := schema.get("additionalProperties"), dict):
            schema["additionalProperties"] = or_null(values)
        return schema

    schema, named = _of(model)
    return patch(schema), {f"{name}Patch": _mapped(each, patch) for name, each in named.items()}


def _for_generators(schema: Schema) -> Schema:
    """Says outright what JSON Schema implies and generators read otherwise."""
    # They take a field that has a `default` to be always there, and so demand it in requests.
    if (default := schema.pop("default", None)) is not None:
        schema["description"] = f"{schema.get('description', '')} Default: `{json.dumps(default)}`.".strip()
    # They take an object that lists no properties to be empty.
    if schema.get("type") == "object" and "properties" not in schema:
        schema.setdefault("additionalProperties", True)
    if len(types := set(map(type, schema.get("enum", ())))) == 1:
        schema.setdefault("type", _JSON_TYPES.get(types.pop(), "null"))
    if "$ref" in schema:
        schema["$ref"] = _plain_name(schema["$ref"])
    return schema


def _plain_name(name: str) -> str:
    """msgspec calls `Batch[RewardRequest]` `Batch_RewardRequest_`."""
    return name.replace("_", "")


def _mapped(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy, with `change` made to it and to every schema within it."""
    copy = dict(schema)
    for key, value in schema.items():
        if key == "properties":
            copy[key] = {name: _mapped(each, change) for name, each in value.items()}
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
            copy[key] = [_mapped(each, change) for each in value]
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            copy[key] = _mapped(value, change)
    return change(copy)
