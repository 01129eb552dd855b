"""Models as JSON documents and files."""

from pureforest.serialization.document import json_schema
from pureforest.serialization.files import load, save
from pureforest.serialization.reading import from_json
from pureforest.serialization.writing import to_json

__all__ = ["from_json", "json_schema", "load", "save", "to_json"]
