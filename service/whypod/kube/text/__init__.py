"""Text as people save it, read as kubectl reads it. Bad text raises `InvalidInputError` with the line and the cause."""

from whypod.kube.text.chunks import ChunkFile, peek
from whypod.kube.text.encodings import to_utf8
from whypod.kube.text.fences import Block, fenced_blocks, has_fence
from whypod.kube.text.other_formats import refuse_other_formats
from whypod.kube.text.trees import FieldPath, line_of
from whypod.kube.text.yaml_documents import Document, read_yaml

__all__ = [
    "Block",
    "ChunkFile",
    "Document",
    "FieldPath",
    "fenced_blocks",
    "has_fence",
    "line_of",
    "peek",
    "read_yaml",
    "refuse_other_formats",
    "to_utf8",
]
